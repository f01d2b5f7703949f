name: validation
description: The measurements of the paper's section 5, on models grown from PySM 2's real templates
dataset: pysm2
skies: [d1, d9, d10, d12, s1, s5]
model_nside: 512
experiments:
  - {name: litebird, channels: [L1-040, M1-140, H3-402], nside: 64}
validation:
  nside: 512
