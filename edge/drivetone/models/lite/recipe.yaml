seed: 2
labels:
- angry
- disgust
- fear
- happy
- neutral
- sad
calm_label: neutral
corpora:
- name: crema-d
  path: speech/crema-d/manifest.csv
  layout: manifest
  role: speech
  language: english
  repeats: 0.6
  weight: 1.0
- name: emodb
  path: speech/emodb/manifest.csv
  layout: manifest
  role: speech
  language: german
  repeats: 1.5
  weight: 2.0
- name: banglaser
  path: speech/banglaser/manifest.csv
  layout: manifest
  role: speech
  language: bangla
  repeats: 1.0
  weight: 2.0
- name: speechocean
  path: speech/speechocean/manifest.csv
  layout: manifest
  role: speech
  language: english
  repeats: 0.3
  weight: 1.0
- name: librispeech
  path: speech/librispeech/manifest.csv
  layout: manifest
  role: speech
  language: english
  repeats: 1.0
  weight: 1.0
- name: an4
  path: speech/an4/manifest.csv
  layout: manifest
  role: speech
  language: english
  repeats: 0.5
  weight: 1.0
- name: emogator
  path: speech/emogator/manifest.csv
  layout: manifest
  role: wordless
  language: ''
  repeats: 0.8
  weight: 1.0
- name: sounds
  path: noise/manifest.csv
  layout: manifest
  role: sounds
  language: ''
  repeats: 1.0
  weight: 1.0
cabins: 2500
renderings: 2
dev_renderings: 3
front_end:
  mask_floor: 0.04
  pncc:
    low_hz: 120.0
    high_hz: 7000.0
  endpoints:
    start_probability: 0.5
    hold_probability: 0.3
    sure_probability: 0.6
    sure_s: 0.3
    hangover_s: 0.22
head:
  renderings: 2
  verdict_penalty: 40.0
  stream_penalty: 10.0
targets:
  votes_share: 0.15
  teacher_share: 0.3
  verdict_share: 0.6
  ordinary_calm_offset: 1.0
thresholds:
  labels_right: 0.765
  lite_caution: 1.0
  ordinary_called_calm: 0.83
  ordinary_called_emotional: 0.012
mask:
  epochs: 3
  learning_rate: 0.0007
  head_rate_factor: 1.0
  batch_size: 32
  weight_decay: 0.1
  hide_patches: true
  muon: false
  initial: 0.4.0/lite
  dropout: 0.2
  scenes: 2400
stream:
  epochs: 0
  learning_rate: 0.0001
  head_rate_factor: 1.0
  batch_size: 32
  weight_decay: 0.05
  hide_patches: true
  muon: false
  initial: 0.4.0/lite
  dropout: 0.2
verdict:
  epochs: 0
  learning_rate: 0.0001
  head_rate_factor: 1.0
  batch_size: 32
  weight_decay: 0.05
  hide_patches: true
  muon: false
  initial: 0.3.0/default
  dropout: 0.2
  pretrained: openai/whisper-base@e37978b90ca9030d5170a5c07aadb050351a65bb
  layers: 4
  published_share: 0.5
  frozen_layers: 0
  halved_before:
  - 2
shrunk:
  million_multiply_adds: 300.0
  first_width: 192
  utterances: 1600
path_width: 12
