"""The exemplar model on people's trials, fitted in five folds, with pandas and SciPy.

Usage: stock_replay.py TRIALS. Prints the held-out log likelihood of a test response as JSON.
"""

import json
import sys

import numpy as np
import pandas
from scipy import optimize, special
from scipy.spatial.distance import cdist

SENSITIVITIES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5, 2.5)
DOTS = [f"{axis}{dot}" for dot in range(1, 10) for axis in "xy"]

evidence, responses, folds = [], [], []
people = pandas.read_csv(sys.argv[1]).groupby(["subject", "condition"])
for number, (_, trials) in enumerate(people):
    studied, test = trials[trials.phase == 1], trials[trials.phase == 2]
    distances = cdist(test[DOTS], studied[DOTS]) / 3
    members = np.eye(3)[studied.category - 1]
    evidence.append([np.log(np.exp(-c * distances) @ members) for c in SENSITIVITIES])
    responses += (test.response - 1).tolist()
    folds += [number % 5] * len(test)
evidence, responses, folds = np.concatenate(evidence, axis=1), np.array(responses), np.array(folds)


def cost(parameters: np.ndarray, own: np.ndarray, given: np.ndarray) -> float:
    shares = special.softmax(np.exp(parameters[0]) * own, axis=1)[np.arange(len(given)), given]
    return -np.log((1 - parameters[1]) * shares + parameters[1] / 3).mean()


costs = []
for held in (folds == fold for fold in range(5)):
    fits = [
        optimize.minimize(
            cost, [0, 0.2], (own[~held], responses[~held]), bounds=[(-6, 6), (1e-4, 1)]
        )
        for own in evidence
    ]
    best = np.argmin([fit.fun for fit in fits])
    costs.append(cost(fits[best].x, evidence[best, held], responses[held]))
print(json.dumps({"test/log_likelihood": -np.mean(costs)}))
