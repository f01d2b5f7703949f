name: demo
description: The medium sky of a toy Galaxy, seen by three experiments; needs no network
dataset: mock
skies: [medium]
model_nside: 128
experiments:
  - {name: cmbs4, nside: 64, frame: equatorial}
  - {name: litebird, nside: 64}
  - {name: so, nside: 64, frame: equatorial}
