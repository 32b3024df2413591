"""`enroll`, `list` and `remove`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from tfkd.errors import TfkdError
from tfkd.recognition.options import given_photos, open_recognizer, say, warn
from tfkd.runtime.matching.gallery import Gallery
from tfkd.runtime.output.presentation import printable
from tfkd.runtime.photos import folders
from tfkd.runtime.results import Enrolment

_NAMES_SHOWN = 3


def enroll(options: Any, arguments: list[str]) -> None:
    skipped: Counter[str] = Counter()
    if options.name is not None:
        people = {options.name: given_photos(arguments)}
    elif len(arguments) == 1 and not Path(arguments[0]).is_file():
        found = folders.scan(arguments[0])
        people, skipped = folders.people_in(found), found.skipped
    else:
        raise TfkdError("Give --name NAME and that person's photos, or one folder with a subfolder per person.")
    recognizer = open_recognizer(options, list(people.values()) if options.name is None else ())
    enrolments = recognizer.enroll_people(people, on_stored=_announce)
    enrolled = sum(bool(person.added or person.known) for person in enrolments)
    refused = [problem.reason for person in enrolments for problem in person.refused]
    skipped.update(refused)
    if options.name is None:
        say(f"Enrolled {enrolled:,} of {len(people):,} people.")
        for reason, count in skipped.most_common():
            say(f"Skipped {count:,}: {reason}")
    if not enrolled:
        raise TfkdError("Nobody was enrolled. Use large, sharp photos that show one person, the same for each name.")
    if refused and options.name is not None:
        raise TfkdError(f"{len(refused)} of the photos could not be used; the others were enrolled.")


def _announce(person: Enrolment) -> None:
    for problem in person.refused:
        say(f"refused: {printable(problem)}", error=True)
    if person.added or person.known:
        again = f", {person.known} there already" if person.known else ""
        say(f"Enrolled {printable(person.name)}: {person.added} added{again}")
    if person.resembles:
        others = " and ".join(map(repr, person.resembles[:_NAMES_SHOWN]))
        warn(f"The face of {person.name!r} is already enrolled as {others}. Unless they are twins, remove one.")


def list_people(options: Any, arguments: list[str]) -> None:
    if arguments:
        raise TfkdError("list takes only --gallery FILE.")
    people = Gallery(options.gallery).people()
    if options.json:
        print(json.dumps({"people": [{"name": name, "faces": count} for name, count in people.items()]}))
    else:
        say("\n".join(f"{printable(name)}\t{count}" for name, count in people.items()) or "Nobody is enrolled.")


def remove(options: Any, arguments: list[str]) -> None:
    if arguments:
        raise TfkdError('remove takes one name. Quote it if it has spaces: --name "Ada Lovelace".')
    removed = Gallery(options.gallery).remove(options.name)
    say(f"Removed {printable(options.name)}: {removed} erased")
