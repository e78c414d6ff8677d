"""How a printed formula and an exported module read a cell, as Python with no imports. They follow `pipeline.files`."""

CELL_READERS = {
    "days": '''
def days(value, kind):
    """Since 1970 began in UTC, from an object or ISO 8601. `kind` is "date", "time" (of day) or "date or time"."""
    text = str(value).strip().removesuffix("UTC").removesuffix("Z")
    found = "time" if ":" in text[:3] else "date"
    date, _, time = (f"1970-01-01 {text}" if found == "time" else text).replace("T", " ").partition(" ")
    time, sign, zone = time.replace(" ", "").partition("-" if "-" in time else "+")
    try:
        year, month, day = map(int, (date + "-01" * (len(date) == 7)).split("-"))
        hours, minutes, seconds = map(float, (time + ":0" * (time.count(":") == 1) or "0:0:0").split(":"))
        zone = zone.replace(":", "").ljust(4, "0")
        minutes_east = (60 * int(zone[:2]) + int(zone[2:])) * (-1 if sign == "-" else 1)
        is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        last = 28 + is_leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31
        exists = 0 < month <= 12 and 0 < day <= last and hours < 24 and max(minutes, seconds) < 60
    except ValueError:
        exists = False
    if not (exists and date[4:5] == "-" and found in kind):
        example = "12:00" if kind == "time" else "2024-01-31 or 2024-01-31 12:00"
        raise ValueError(f"{value!r} stands where a {kind} belongs; write it as {example}, or give None")
    year, month = year - (month < 3), (month + 9) % 12  # so that a leap day ends its year
    whole = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719469
    return whole + (3600 * hours + 60 * (minutes - minutes_east) + seconds) / 86400
''',
    "ungrouped": '''
def ungrouped(value, mark):
    """A string without that mark between thousands, and with a decimal point."""
    if not isinstance(value, str):
        return value
    whole, decimal, fraction = value.strip().partition("," if mark == "." else ".")
    first, *groups = whole.split(mark)
    digits = first.lstrip("+-")
    are_groups = 0 < len(digits) < 4 and digits[0] != "0" and all(len(one) == 3 and one.isdigit() for one in groups)
    if are_groups and len(groups) == 1 and not decimal:
        raise ValueError(f"the mark in {value!r} could be decimal or between thousands; give it as a number")
    return first + "".join(groups) + "." * bool(fraction) + fraction if are_groups or not groups else value
''',
    "key": '''
def key(value):
    """Equal for the spellings of one category, such as Red and red, or 2, 02 and 2.0."""
    text = str(value).strip().casefold()
    for parse in (int, float):
        try:
            if "_" not in text and abs(parse(text)) < float("inf"):
                return parse(text)
        except ValueError:
            pass
    return text
''',
}
