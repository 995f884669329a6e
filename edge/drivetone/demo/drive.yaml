microphones:
  spacing_m: 0.085
  driver_azimuth_deg: -43
