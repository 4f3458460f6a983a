"""A request with a picture against the bare encoder, and a fit's memory against its pictures.

python -m benchmarks.pictures.speed [--encoder NAME]
"""

import argparse
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import onnxruntime
import psutil

from benchmarks.pictures.cells import as_folder, read_cells
from benchmarks.servers import DEMUR, running
from demur.client import Client
from demur.model.bundle.storage import load_bundle
from demur.pictures.folders import open_picture


def peak_of_fit(folder: Path, out: Path, encoder: list[str]) -> tuple[float, float]:
    """In MiB, and the seconds."""
    start, peak = time.monotonic(), 0
    with subprocess.Popen(
        [*DEMUR, "fit", folder, "--out", out, "--members", "4", *encoder],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as fit:
        while fit.poll() is None:
            peak = max(peak, psutil.Process(fit.pid).memory_info().rss)
            time.sleep(0.05)
    if fit.returncode:
        sys.exit("The fit failed.")
    return peak / 2**20, time.monotonic() - start


def timed(call: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def time_requests(bundle: Path, files: list[Path]) -> None:
    model, options = load_bundle(bundle), onnxruntime.SessionOptions()
    assert model.vision
    options.intra_op_num_threads = 1  # As the service has it.
    bare = onnxruntime.InferenceSession(model.files["encoder.onnx"], options)
    with (
        running("serve", bundle, "--db", f"sqlite:///{bundle}.db") as server,
        Client(server.url, trust_env=False) as client,
    ):
        pairs = []
        for file in files:
            pixels = {
                bare.get_inputs()[0].name: model.vision.encoder.prepare(open_picture(file).pixels())
            }
            pairs.append((timed(bare.run, None, pixels), timed(client.predict, image=file)))
        encoder, request = map(median, zip(*pairs[2:], strict=True))
        print(f"Encoder {encoder:.0f} ms, request {request:.0f} ms: {request / encoder:.2f}.")

        row = model.card["example"]["features"]
        alone = [timed(client.predict, row) for _ in range(100)]
        batch, beside = threading.Thread(target=lambda: client.predict_batch(images=files)), []
        batch.start()
        while batch.is_alive():
            beside.append(timed(client.predict, row))
        print(
            f"A request with no picture takes {median(alone):.1f} ms alone, "
            f"and {median(beside):.1f} beside a batch of pictures."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="another than the default")
    named = parser.parse_args().encoder
    encoder = ["--encoder", named] if named else []
    cells = read_cells().sample(frac=1, random_state=0)
    with TemporaryDirectory() as name:
        for count in (len(cells) // 4, len(cells)):
            peak, seconds = peak_of_fit(
                as_folder(cells[:count], Path(name, str(count))), Path(name, "model"), encoder
            )
            print(
                f"A fit of {count:,} pictures peaks at {peak:,.0f} MiB, and takes {seconds:.0f} s."
            )
        time_requests(Path(name, "model"), cells["file"][:32].tolist())


if __name__ == "__main__":
    main()
