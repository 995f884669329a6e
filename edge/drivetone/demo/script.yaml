version: 1
turns:
- {start: 1.5, end: 3.51, who: driver, manner: calm, text: We should be there in about twenty minutes.}
- {start: 4.41, end: 6.53, who: driver, manner: calm, text: The road looks clear after the bridge.}
- {start: 7.43, end: 9.82, who: passenger, manner: calm, text: 'Could we stop for some coffee on the way?'}
- {start: 10.72, end: 12.44, who: driver, manner: calm, text: There is a place at the next exit.}
- {start: 13.34, end: 16.34, who: siren}
- {start: 17.24, end: 18.61, who: driver, manner: shouting, text: 'Hey, what do you think you are doing!'}
- {start: 19.51, end: 21.07, who: driver, manner: shouting, text: 'Get out of my lane, right now!'}
- {start: 21.97, end: 23.99, who: driver, manner: shouting, text: 'Are you blind? You nearly hit us!'}
- {start: 24.89, end: 26.39, who: driver, manner: shouting, text: I have had enough of this traffic!}
- {start: 27.29, end: 28.97, who: passenger, manner: calm, text: 'It is all right, let him go.'}
- {start: 29.87, end: 31.79, who: driver, manner: calm, text: 'You are right, we are not in a hurry.'}
- {start: 32.69, end: 34.12, who: driver, manner: calm, text: I will take the next exit.}
- {start: 35.02, end: 36.8, who: driver, manner: calm, text: The coffee is on me this time.}
