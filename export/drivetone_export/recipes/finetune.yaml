# Fine-tunes the shipped emotion networks on DATA/manifest.csv. Copy this file to change the labels or the schedules.
start_from: default
labels: [angry, disgust, fear, happy, neutral, sad]
calm_label: neutral
corpora:
  - {name: own, path: manifest.csv}
renderings: 6
stream: {epochs: 12, learning_rate: 0.0002, head_rate_factor: 30, batch_size: 16}
verdict: {epochs: 6, learning_rate: 0.00004, head_rate_factor: 30, batch_size: 16}
