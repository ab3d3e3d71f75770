"""State that no parameter's tensors can hold, which passes through a temporary checkpoint.

That is a solver's history, K-FAC's factors, and whatever is spread over ranks.
"""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from talweg._core import Optimizer, read_checkpoint, write_checkpoint

Entry = dict[str, Any]
KEY = "talweg"  # in one parameter's entry, it has the rest of the checkpoint


def _without_options(attributes: Entry) -> Entry:
    """The groups hold the options, so those in the records are left as they are."""
    return {key: value for key, value in attributes.items() if not key.endswith("options")}


class Records:
    """Converts between checkpoints and the entries of a `state`. Every call is collective."""

    def __init__(self, native: Optimizer, comm: Any) -> None:
        self.native, self.comm = native, comm

    def from_root(self, make: Callable[[], Any]) -> Any:
        """Only rank 0 sees the temporary checkpoints."""
        return self.comm.bcast(make() if self.comm.rank == 0 else None) if self.comm else make()

    @contextlib.contextmanager
    def _saved(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        with tempfile.TemporaryDirectory() as folder:
            path = self.from_root(lambda: Path(folder) / "state.h5")
            self.native.save(path)
            yield path, self.from_root(lambda: read_checkpoint(path))

    def entries(self, names: list[str]) -> list[Entry]:
        """A copy of the whole state of the parameters named."""
        with self._saved() as (_, records):
            parameters = records.pop("parameters")
        own = [parameters[name] for name in names]
        for record in (*own, records["root"], *records["shared"].values()):
            record["arrays"] = {name: torch.from_numpy(a) for name, a in record["arrays"].items()}
        entries = []
        for record in own:
            del record["arrays"]["values"]
            step = torch.tensor(float(record["attributes"]["step"]))
            entries.append({"step": step, **record["arrays"]})
        entries[0][KEY] = records | {"attributes": [record["attributes"] for record in own]}
        return entries

    def load(self, names: list[str], entries: list[Entry], rest: Entry) -> None:
        """Takes what `entries` has returned, with its KEY apart. A refusal changes nothing."""
        with self._saved() as (path, records):
            for name, entry, attributes in zip(names, entries, rest["attributes"], strict=True):
                record = records["parameters"][name]
                arrays = record["arrays"]
                if attributes["state_version"] < record["attributes"]["state_version"]:
                    for key in set(arrays) - {"values", *entry}:
                        del arrays[key]  # the load upgrades what an earlier release has kept
                record["attributes"].update(_without_options(attributes))
                needed = set(arrays) - {"values"}
                if not needed <= set(entry):
                    raise ValueError(
                        f"talweg: the state of {name} has {sorted(entry)}, and its method needs "
                        f"{sorted(needed)}"
                    )
                for key in needed:
                    arrays[key] = entry[key].detach().cpu().numpy().astype(arrays[key].dtype)
            records["root"]["attributes"]["step"] = rest["root"]["attributes"]["step"]
            for name, record in rest["shared"].items():
                now = records["shared"].get(name, {}).get("attributes", {})
                options = {key: now[key] for key in now.keys() - _without_options(now).keys()}
                records["shared"][name] = {
                    "attributes": options | _without_options(record["attributes"]),
                    "arrays": {key: array.cpu() for key, array in record["arrays"].items()},
                }
            self.from_root(lambda: write_checkpoint(path, records))
            self.native.load(path)
