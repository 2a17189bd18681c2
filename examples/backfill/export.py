"""Prints a made-up export of N products, as a spreadsheet would save it."""

import csv
import sys

NAMES = ["kettle", "lamp", "crêpe pan", "desk", 'tyre, 28"']

sys.stdout.reconfigure(encoding="utf-8-sig", newline="")
rows = csv.writer(sys.stdout, delimiter=";")
rows.writerow(["sku", "name", "price"])
for n in range(1, int(sys.argv[1]) + 1):
    rows.writerow([f"{n:07}", NAMES[n % len(NAMES)], f"{n % 90 + 9}.90"])
