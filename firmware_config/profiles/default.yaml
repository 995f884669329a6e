# Any board: the system's default input, which under PipeWire is its default source.
# The driver's seat is unknown, and so no alert is raised, until you run `drivetone calibrate`.

mqtt:
  host: 127.0.0.1
  port: 1883
