version: 1
turns:
- {start: 1.5, end: 3.98, who: driver, manner: calm, text: We should be there in about twenty minutes.}
- {start: 4.88, end: 7.16, who: driver, manner: calm, text: The road looks clear after the bridge.}
- {start: 8.06, end: 10.23, who: passenger, manner: calm, text: 'Could we stop for some coffee on the way?'}
- {start: 11.13, end: 13.09, who: driver, manner: calm, text: There is a place at the next exit.}
- {start: 13.99, end: 16.99, who: siren}
- {start: 17.89, end: 20.19, who: driver, manner: shouting, text: 'Hey, what do you think you are doing!'}
- {start: 21.09, end: 23.03, who: driver, manner: shouting, text: 'Get out of my lane, right now!'}
- {start: 23.93, end: 25.84, who: driver, manner: shouting, text: 'Are you blind? You nearly hit us!'}
- {start: 26.74, end: 28.43, who: driver, manner: shouting, text: I have had enough of this traffic!}
- {start: 29.33, end: 31.32, who: passenger, manner: calm, text: 'It is all right, let him go.'}
- {start: 32.22, end: 34.85, who: driver, manner: calm, text: 'You are right, we are not in a hurry.'}
- {start: 35.75, end: 37.2, who: driver, manner: calm, text: I will take the next exit.}
- {start: 38.1, end: 40.6, who: driver, manner: calm, text: The coffee is on me this time.}
