#!/usr/bin/env bash
# Runs the programs of a bundle made by `cargo xtask bundle`.
set -uo pipefail
shopt -s nullglob

usage() {
    cat >&2 <<'USAGE'
Usage: run WHAT [PROGRAM...] [-- ARGUMENT...]

  tests       the test programs, side by side
  ignored     their huge cases, one at a time since each may fill the GPU
  questions   the five questions, one at a time since they are timed
  examples    those, and every other example
  cluster     the examples of impel-cluster, under mpirun with 4 ranks
  memcheck, racecheck, initcheck, synccheck
              the tests under compute-sanitizer, side by side, at small sizes;
              the questions too, unless there are ARGUMENTs

Usage: run bench [ARGUMENT...]      see `run bench --help`
       run closures                 the random closures, against the host
       run pytorch                  top-k of rows from Python, against torch.topk

Environment:
  IMPEL_RESULTS   the folder for WHAT.log and results.csv [default: results, beside this script]
  IMPEL_TIMEOUT   the seconds that each program may take [default: 120]
  IMPEL_TEST_ON   where tests run [default: gpu]
USAGE
    exit 2
}

[ $# -gt 0 ] || usage
what=$1
shift
here=$(cd "$(dirname "$0")" && pwd)
results=${IMPEL_RESULTS:-$here/results}
export IMPEL_TEST_ON=${IMPEL_TEST_ON:-gpu}
mkdir -p "$results"
find "$here" -name '*.gz' -print0 | xargs -0 -r -n 1 -P "$(nproc)" gunzip --force

if [ "$what" = bench ]; then
    [ -e "$here/bench/impel-benches" ] || { echo "this bundle has no benchmarks" >&2; exit 2; }
    exec "$here/tools/xtask" bench --program "$here/bench/impel-benches" --baseline "$here/bench/baseline" \
        --out "$results" "$@"
fi

if [ "$what" = closures ]; then
    [ -d "$here/closures" ] || { echo "this bundle has no closures" >&2; exit 2; }
    IMPEL_DEVICE=${IMPEL_DEVICE:-gpu} exec "$here/tools/xtask" closures --programs "$here/closures" --out "$results" \
        --timeout "${IMPEL_TIMEOUT:-120}" "$@"
fi

if [ "$what" = pytorch ]; then
    [ -d "$here/pytorch" ] || { echo "this bundle has no Python module" >&2; exit 2; }
    timeout "${IMPEL_TIMEOUT:-120}" python3 -B "$here/pytorch/top_k.py" 2>&1 | tee "$results/pytorch.log"
    exit
fi

names=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    names+=("$1")
    shift
done
[ $# -eq 0 ] || shift

jobs=$(nproc)
wrapper=()
skipped=()
case $what in
    tests) programs=("$here"/tests/*) ;;
    ignored)
        programs=("$here"/tests/*) jobs=1
        set -- --ignored --test-threads 1 "$@"
        ;;
    questions) programs=("$here"/questions/*) jobs=1 ;;
    examples) programs=("$here"/{questions,examples}/*) jobs=1 ;;
    cluster)
        programs=("$here"/cluster/*) jobs=1
        [ ${#programs[@]} -eq 0 ] || read -r -d '' -a flags <"$here/mpirun.flags"
        wrapper=(mpirun -n 4 "${flags[@]}")
        ;;
    memcheck | racecheck | initcheck | synccheck)
        programs=("$here"/tests/*)
        [ $# -gt 0 ] || programs+=("$here"/questions/*)
        # Some tests make the driver refuse a call on purpose.
        wrapper=(compute-sanitizer --tool "$what" --error-exitcode 1 --report-api-errors no --print-limit 10)
        # Copying items to the host copies their padding, which nothing has written.
        [ "$what" != initcheck ] || wrapper+=(--check-api-memory-access no)
        # A program may have only ignored tests.
        wrapper+=(--require-cuda-init no)
        # Racecheck loses track of launches from several threads, or hangs. It takes minutes for a launch of 2^31 items.
        [ "$what" != racecheck ] || skipped=(--skip threads --skip long::)
        export IMPEL_TEST_SMALL=1 RUST_TEST_THREADS=1
        ;;
    *) usage ;;
esac

if [ ${#names[@]} -gt 0 ]; then
    chosen=()
    for name in "${names[@]}"; do
        path=$(printf '%s\n' "${programs[@]}" | grep -m 1 "/$name\$") ||
            { echo "no program $name for $what among: ${programs[*]##*/}" >&2; exit 2; }
        chosen+=("$path")
    done
    programs=("${chosen[@]}")
fi
[ ${#programs[@]} -gt 0 ] || { echo "this bundle has no programs for $what" >&2; exit 2; }

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# Prints one line for the program, so that what has finished shows even if the whole run is cut short.
run_one() {
    local program=$1 name=${1##*/} start=$SECONDS verdict=ok
    shift
    if [ ${#wrapper[@]} -gt 0 ] && [[ $program == "$here"/questions/* ]]; then
        set -- --size small
    else
        set -- "$@" "${skipped[@]}"
    fi
    timeout --kill-after 5 "${IMPEL_TIMEOUT:-120}" "${wrapper[@]}" "$program" "$@" >"$logs/$name.log" 2>&1
    case $? in
        0) ;;
        124) verdict=TIMEOUT ;;
        *) verdict=FAILED ;;
    esac
    [ $verdict = ok ] || touch "$logs/$name.failed"
    printf '%-7s %-22s %3d s  %s\n' $verdict "$name" $((SECONDS - start)) "$(grep . "$logs/$name.log" | tail -n 1)" |
        tee -a "$logs/summary"
}

for program in "${programs[@]}"; do
    while [ "$(jobs -rp | wc -l)" -ge "$jobs" ]; do wait -n; done
    run_one "$program" "$@" &
done
wait

(cd "$logs" && tail --verbose --lines +1 -- *.log) >"$results/$what.log"
failures=("$logs"/*.failed)
for failure in "${failures[@]}"; do
    printf '\n==== %s\n' "$(basename "$failure" .failed)"
    grep -v -e ' \.\.\. ok$' -e '^$' "${failure%.failed}.log" | cut -c 1-300 | head -n 40
done
[ ${#failures[@]} -eq 0 ] || { echo; grep -v '^ok' "$logs/summary"; }
echo "$what: ${#failures[@]} of ${#programs[@]} programs failed; all output is in $results/$what.log"
[ ${#failures[@]} -eq 0 ]
