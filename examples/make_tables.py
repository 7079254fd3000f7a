"""Writes the tables that the manual's examples read. All of them are simulated.

python examples/make_tables.py    # into the current folder
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from steadfit.simulate import KG_PER_POUND, people

CARRIER_RATES = {"Northline": 1.0, "Redway": 1.25, "Swift": 0.85}
FIRST_DAY = date(2025, 1, 1)


def houses(n, seed):
    """Prices in thousands. Age has a bend that a straight line cannot follow, and the door has no effect."""
    rng = np.random.default_rng(seed)
    area, age = rng.normal(110, 25, n).round(), rng.integers(0, 100, n)
    zone, door = rng.choice(["centre", "east", "west"], n), rng.choice(["blue", "green", "red"], n)
    premium = np.select([zone == "centre", zone == "west"], [1.25, 1.1], 1)
    price = 6 * area**0.8 * premium * np.exp(((age - 60) / 90) ** 2) * rng.lognormal(0, 0.06, n)
    return pl.DataFrame(
        {"area": area.astype(int), "age": age, "zone": zone, "door": door, "price": price.round()}
    )


def wages():
    """100 people over 6 years. A unit of training adds 2 to the wage, and the talented train more."""
    rng = np.random.default_rng(0)
    person, year = np.repeat(np.arange(100), 6), np.tile(np.arange(2020, 2026), 100)
    talent = rng.normal(size=100)[person]
    training = 5 + talent + rng.normal(size=600)
    wage = 20 + 2 * training + 5 * talent + 0.3 * (year - 2020) + rng.normal(size=600)
    return pl.DataFrame(
        {"person": person, "year": year, "training": training.round(1), "wage": wage.round(1)}
    )


def shipments(n, days, seed):
    """Freight on these days from the first. Its cost rises by about 1% a month."""
    rng = np.random.default_rng(seed)
    day, carrier = np.sort(rng.choice(days, n)), rng.choice(list(CARRIER_RATES), n)
    distance, pallets = rng.uniform(40, 900, n).round(), rng.integers(1, 9, n)
    weight = (pallets * rng.normal(400, 35, n)).round()
    rate = np.array([CARRIER_RATES[name] for name in carrier]) * 1.01 ** (day / 30)
    cost = 0.4 * rate * distance**0.6 * weight**0.55 * rng.lognormal(0, 0.05, n)
    dates = [FIRST_DAY + timedelta(int(each)) for each in day]
    columns = {"Date": dates, "Carrier": carrier, "Distance": distance, "Pallets": pallets, "Weight": weight}
    return pl.DataFrame(columns | {"Cost": cost.round(2)})


def as_exported(table):
    """The table as an accounts program might write it, with the slips of those who typed it in."""
    rows = table.to_dicts()
    for row in rows[40::90]:
        row["Weight"] = round(row["Weight"] / KG_PER_POUND)
    for row in rows[75::200]:
        row["Cost"] *= 100
    for row in rows[20::130]:
        row["Distance"] = -999
    for row in rows[5::11]:
        row["Carrier"] = row["Carrier"].upper()
    lines = ["Freight invoices 2025 (simulated)", "", "Invoice No,Date,Carrier,Distance,Pallets,Weight,Cost"]
    for index, row in enumerate(rows):
        weight = "n/a" if index % 120 == 60 else f"{row['Weight']:.0f} kg"
        cells = [7001 + index, f"{row['Date']:%d/%m/%Y}", row["Carrier"], f"{row['Distance']:.0f}"]
        lines.append(",".join(map(str, [*cells, row["Pallets"], weight, f'"${row["Cost"]:,.2f}"'])))
    lines.append(f'Total,,,,,,"${sum(row["Cost"] for row in rows):,.2f}"')
    return "\n".join(lines) + "\n"


def january():
    """Next month's shipments, with what they will turn out to cost."""
    return shipments(40, range(365, 396), seed=1)


if __name__ == "__main__":
    pl.DataFrame(people()).write_csv("people.csv")
    houses(500, seed=0).write_csv("houses.csv")
    houses(500, seed=1).write_csv("new_houses.csv")
    wages().write_csv("wages.csv")
    Path("freight.csv").write_text(as_exported(shipments(400, range(365), seed=0)), encoding="utf-8")
    january().drop("Cost").write_csv("january.csv", float_precision=0)
