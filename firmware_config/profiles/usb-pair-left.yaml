# Any board with one stereo USB microphone, left-hand drive. Never run on hardware.
# It takes the pair to lie across the car's centre line, with the first channel on the left.
# `drivetone calibrate` measures the real direction, which then replaces the one here.

input:
  device: USB Audio  # part of its name, as `drivetone doctor` lists it

microphones:
  spacing_m: 0.06  # measure yours, from capsule to capsule
  driver_azimuth_deg: -30

mqtt:
  host: 127.0.0.1
  port: 1883
