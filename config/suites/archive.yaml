name: archive
description: The paper's three model sets, rebuilt from the raw surveys and seen by LiteBIRD
dataset: archive
skies: [low, medium, high]
experiments: [litebird]
