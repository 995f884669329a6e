version: 1
turns:
- {start: 1.5, end: 4.05, who: driver, manner: calm, text: We should be there in about twenty minutes.}
- {start: 4.95, end: 7.3, who: driver, manner: calm, text: The road looks clear after the bridge.}
- {start: 8.2, end: 10.42, who: passenger, manner: calm, text: 'Could we stop for some coffee on the way?'}
- {start: 11.32, end: 13.34, who: driver, manner: calm, text: There is a place at the next exit.}
- {start: 14.24, end: 17.24, who: siren}
- {start: 18.14, end: 20.16, who: driver, manner: shouting, text: 'Hey, what do you think you are doing!'}
- {start: 21.06, end: 22.84, who: driver, manner: shouting, text: 'Get out of my lane, right now!'}
- {start: 23.74, end: 25.71, who: driver, manner: shouting, text: 'Are you blind? You nearly hit us!'}
- {start: 26.61, end: 28.36, who: driver, manner: shouting, text: I have had enough of this traffic!}
- {start: 29.26, end: 30.99, who: passenger, manner: calm, text: 'It is all right, let him go.'}
- {start: 31.89, end: 34.1, who: driver, manner: calm, text: 'You are right, we are not in a hurry.'}
- {start: 35.0, end: 36.51, who: driver, manner: calm, text: I will take the next exit.}
- {start: 37.41, end: 39.39, who: driver, manner: calm, text: The coffee is on me this time.}
