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
  memcheck, racecheck, initcheck, synccheck
              the tests under compute-sanitizer, side by side, at small sizes;
              the questions too, unless there are ARGUMENTs

Usage: run bench [ARGUMENT...]      see `run bench --help`
       run closures                 the random closures, against the host
       run pytorch                  top-k of rows from Python, against torch.topk
       run cluster [PART...] [-- ARGUMENT...]
                                    the tests and examples of impel-cluster with 4 ranks. The parts are nccl, mpi and
                                    threads, side by side, and then huge, which sends over 2 GiB by NCCL [default: all].
                                    The ARGUMENTs are for the examples [default: --size medium].

Environment:
  IMPEL_RESULTS   the folder for WHAT.log and results.csv [default: results, beside this script]
  IMPEL_TIMEOUT   the seconds that each program may take [default: 120], or all of cluster together [default: 40]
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

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# The line that sums up a program's output is the last that has this. Without one the program has failed.
headline=

# record NAME SECONDS COMMAND...
# Prints one line for the command, so that what has finished shows even if the whole run is cut short.
record() {
    local name=$1 limit=$2 start=$SECONDS verdict=ok
    shift 2
    timeout --kill-after 5 "$limit" "$@" >"$logs/$name.log" 2>&1
    case $? in
        0) [ -z "$headline" ] || grep -q "$headline" "$logs/$name.log" || verdict=FAILED ;;
        124) verdict=TIMEOUT ;;
        *) verdict=FAILED ;;
    esac
    [ $verdict = ok ] || touch "$logs/$name.failed"
    printf '%-7s %-22s %3d s  %s\n' $verdict "$name" $((SECONDS - start)) \
        "$(grep -o "${headline:-.}.*" "$logs/$name.log" | tail -n 1)" | tee -a "$logs/summary"
}

# Keeps all output, shows that of the failures, and fails if there are any.
conclude() {
    local all=("$logs"/*.log) failures=("$logs"/*.failed) failure
    (cd "$logs" && tail --verbose --lines +1 -- *.log) >"$results/$what.log"
    for failure in "${failures[@]}"; do
        printf '\n==== %s\n' "$(basename "$failure" .failed)"
        grep -v -e ' \.\.\. ok$' -e '^$' "${failure%.failed}.log" | cut -c 1-300 | head -n 40
    done
    [ ${#failures[@]} -eq 0 ] || { echo; grep -v '^ok' "$logs/summary"; }
    echo "$what: ${#failures[@]} of ${#all[@]} programs failed; all output is in $results/$what.log"
    [ ${#failures[@]} -eq 0 ]
}

# cluster_job NAME RANKS COMMAND...
# Runs it in the time that is left, under mpirun unless RANKS is `threads`.
cluster_job() {
    local name=$1 ranks=$2 left=$((deadline - SECONDS)) launcher=()
    shift 2
    [ "$ranks" = threads ] || launcher=(mpirun -n "$ranks" "${flags[@]}" sh "$here/share-gpu.sh")
    if [ $left -le 0 ]; then
        echo "no time was left to start it" >"$logs/$name.log"
        touch "$logs/$name.failed"
        printf '%-7s %s\n' SKIPPED "$name" | tee -a "$logs/summary"
        return
    fi
    # Jobs of Open MPI that start together trip over each other's session folders.
    TMPDIR=$(mktemp -d -p "$logs") record "$name" $left "${launcher[@]}" "$@" </dev/null
}

# cluster_test NAME RANKS TEST
cluster_test() {
    cluster_job "$1" "$2" "$here/tests/cluster" --ignored --nocapture --exact "$3"
}

# cluster_examples PART RANKS ARGUMENT...
cluster_examples() {
    local part=$1 ranks=$2 example
    shift 2
    for example in "$here"/cluster/*; do
        cluster_job "$part-${example##*/cluster_}" "$ranks" "$example" "$@"
    done
}

if [ "$what" = cluster ]; then
    [ -d "$here/cluster" ] || { echo "this bundle has no programs for $what" >&2; exit 2; }
    [ ${#names[@]} -gt 0 ] || names=(nccl mpi threads huge)
    ! printf '%s\n' "${names[@]}" | grep -q -v -x -e nccl -e mpi -e threads -e huge || usage
    wants() { [[ " ${names[*]} " == *" $1 "* ]]; }
    [ $# -gt 0 ] || set -- --size medium
    read -r -d '' -a flags <"$here/mpirun.flags"
    export IMPEL_DEVICE=${IMPEL_DEVICE:-gpu} NCCL_DEBUG=${NCCL_DEBUG:-WARN}
    deadline=$((SECONDS + ${IMPEL_TIMEOUT:-40})) headline='[0-9] ranks by '

    # Most of a job's time goes to starting the driver and NCCL, so jobs overlap, and their times mean nothing.
    if wants nccl; then
        {
            cluster_test nccl-tests 4 nccl::four_ranks
            cluster_test nccl-one-fails 2 nccl::no_rank_waits_for_one_that_cannot_connect
            cluster_test nccl-same-gpu 2 nccl::two_ranks_on_one_gpu_are_refused
        } &
        cluster_examples nccl 4 --nccl "$@" &
    fi
    if wants mpi; then
        { cluster_test mpi-tests 4 mpirun::four_ranks; cluster_examples mpi 4 "$@"; } &
    fi
    if wants threads; then
        { cluster_test threads-tests threads threads::four_ranks; cluster_examples threads threads --threads 4 "$@"; } &
    fi
    wait
    if wants huge; then
        # Ranks that share a GPU pass on only a few chunks each time that it is their turn.
        NCCL_P2P_NET_CHUNKSIZE=524288 cluster_test nccl-huge 2 nccl::a_part_of_more_than_2_gib_arrives
    fi
    conclude
    exit
fi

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
        # The candidates of these tests have padding, which a kernel copies with them.
        [ "$what" != initcheck ] || skipped=(--skip flat_tops::)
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

run_one() {
    local program=$1
    shift
    if [ ${#wrapper[@]} -gt 0 ] && [[ $program == "$here"/questions/* ]]; then
        set -- --size small
    else
        set -- "$@" "${skipped[@]}"
    fi
    record "${program##*/}" "${IMPEL_TIMEOUT:-120}" "${wrapper[@]}" "$program" "$@"
}

for program in "${programs[@]}"; do
    while [ "$(jobs -rp | wc -l)" -ge "$jobs" ]; do wait -n; done
    run_one "$program" "$@" &
done
wait
conclude
