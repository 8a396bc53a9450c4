"""Times FCM and FCM-SW beside scikit-fuzzy, on real PET voxels with 5 clusters.

The peer gets the same start and the same number of iterations, so both stop when no membership changes by 0.001.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import skfuzzy
from stopwatch import DATA, best_seconds, print_header, print_row

import petfuzzy
from petfuzzy.clustering.samples import Samples
from petfuzzy.clustering.solver import means_start

CLUSTERS = 5


def peer(array, iterations):
    values = array.ravel().astype(float)
    start = means_start(Samples(values, count=np.ones_like(values)), CLUSTERS) == np.arange(CLUSTERS)[:, None]
    began = time.perf_counter()
    centres = skfuzzy.cmeans(values[None], CLUSTERS, 2, error=0, maxiter=iterations + 1, init=start * 1.0)[0]
    return np.sort(centres.ravel()), time.perf_counter() - began


def bytes_per_voxel(work, array):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / array.size


def main():
    pet = petfuzzy.read_pet(DATA / "patient" / "pet")
    print_header("Voxels", "Method", "Seconds", "Against scikit-fuzzy", "Peak bytes a voxel", "Centres differ by")
    for array in (pet.array[:64, 16:112, 16:112].copy(), pet.array[100:228]):
        ours = petfuzzy.fcm(array, CLUSTERS)
        centres, slow = peer(array, ours.iterations)
        print_row(f"{array.size:,}", f"scikit-fuzzy, {ours.iterations} iterations", f"{slow:.1f}", "", "", "")
        difference = f"{np.abs(ours.centers - centres).max() / centres[-1]:.3%} of the highest"
        for name, work, note in (
            ("`fcm`", partial(petfuzzy.fcm, array, CLUSTERS), difference),
            ("`fcm_sw`", partial(petfuzzy.fcm_sw, array, pet.grid.spacing, CLUSTERS), ""),
        ):
            fast = best_seconds(work, time.perf_counter)
            print_row("", name, f"{fast:.3f}", f"{slow / fast:.0f}×", f"{bytes_per_voxel(work, array):.0f}", note)


if __name__ == "__main__":
    main()
