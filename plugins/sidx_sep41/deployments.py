"""The main classic assets on pubnet, by contract. `tokens` shows each only where its address follows from it."""

import csv
from pathlib import Path

with Path(__file__).with_name("assets.csv").open() as file:
    ASSETS = {row["contract"]: row["asset"] for row in csv.DictReader(file)}
