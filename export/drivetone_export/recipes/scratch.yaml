# The shipped networks' design, trained without any earlier bundle. Paths are relative to --data.
seed: 1
corpora:
  - {name: crema-d, path: speech/crema-d/manifest.csv, language: english, repeats: 0.6}
  - {name: emodb, path: speech/emodb/manifest.csv, language: german, repeats: 1.5, weight: 2}
  - {name: banglaser, path: speech/banglaser/manifest.csv, language: bangla, weight: 2}
  - {name: speechocean, path: speech/speechocean/manifest.csv, language: english, repeats: 0.3}
  - {name: librispeech, path: speech/librispeech/manifest.csv, language: english, repeats: 1}
  - {name: an4, path: speech/an4/manifest.csv, language: english, repeats: 0.5}
  - {name: emogator, path: speech/emogator/manifest.csv, role: wordless, repeats: 0.8}
  - {name: sounds, path: noise/manifest.csv, role: sounds}
cabins: 6000
renderings: 12
dev_renderings: 3
front_end:
  pncc: {low_hz: 120, high_hz: 7000}
  endpoints: {start_probability: 0.5, hold_probability: 0.3, sure_probability: 0.6, sure_s: 0.3}
thresholds: {labels_right: 0.765, ordinary_called_calm: 0.83, ordinary_called_emotional: 0.012}
mask: {scenes: 12000, epochs: 9, learning_rate: 0.003, batch_size: 32, weight_decay: 0.05}
teacher:
  pretrained: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d
  layers: 10
  frozen_layers: 2
  epochs: 4
  batch_size: 48
verdict: {layers: 4, epochs: 14, batch_size: 48}
shrunk: {million_multiply_adds: 300}
path_width: 12
stream: {epochs: 16, learning_rate: 0.002, batch_size: 48}
distilled: {epochs: 96, learning_rate: 0.002, batch_size: 48, hide_patches: false, muon: true}
