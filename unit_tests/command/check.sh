#!/usr/bin/env bash
# Runs the talweg command as a user would: check.sh TALWEG FOLDER_OF_CHECKPOINTS
set -euo pipefail
export LC_ALL=C
talweg=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$2"/v1_{elementwise,soap,lbfgs}.h5 "$work"
cd "$work"
mv v1_elementwise.h5 a.h5
mv v1_soap.h5 b.h5
head -c 3000 a.h5 >short.h5
cp a.h5 flipped.h5
printf '\x7f' | dd of=flipped.h5 bs=1 seek=$(($(grep -obUaP '\xd2\x04\x00{6}' a.h5 | tail -n 1 | cut -d: -f1) + 3)) conv=notrunc status=none

# expect CODE TEXT ARGUMENT...: with --json too, the code is the same and the output parses.
expect() {
  local code=0 json_code=0
  "$talweg" "${@:3}" >output 2>&1 || code=$?
  "$talweg" --json "${@:3}" >output.json 2>/dev/null || json_code=$?
  if [ "$code $json_code" != "$1 $1" ] || { [ -n "$2" ] && ! grep -qE -- "$2" output; }; then
    cat output
    echo "talweg ${*:3}: expected code $1 and \"$2\", and got codes $code and $json_code" >&2
    exit 1
  fi
  if command -v python3 >/dev/null; then python3 -m json.tool output.json >/dev/null; fi
}

expect 0 '^p0 +4x4 +float64 +nadam +3 +384$' info a.h5
grep -qF '"name":"p0","shape":[4,4],"type":"float64"' output.json
expect 0 '^objective +[0-9.]+$' info v1_lbfgs.h5
grep -qE '"iterations":[1-9],"objective":[0-9.]+,"ending":"none"' output.json
expect 0 'b.h5: ok' verify a.h5 b.h5
expect 1 'short.h5: it is damaged' verify a.h5 short.h5
expect 1 'extra "cursor" fails its checksum' verify flipped.h5
expect 1 'damaged' info short.h5
expect 2 'No such file' verify 'no "such".h5'
expect 2 'No such file' verify $'\xff.h5'
cp a.h5 ./-a.h5
cp a.h5 info
expect 0 'a.h5: ok' verify -- -a.h5
expect 0 'info: ok' verify info
expect 0 '' diff a.h5 a.h5
expect 1 'option method: nadam and soap' diff a.h5 b.h5
grep -q 'array "values" of "p0": 16 of 16 elements differ' output
expect 1 'absent' diff a.h5 b.h5 --tolerance=100
if grep 'elements differ' output; then exit 1; fi
expect 2 'checksum' diff a.h5 flipped.h5
expect 0 'ns_steps' methods
expect 2 'did you mean method=soap' methods saop
expect 2 'takes 2 files' diff a.h5
expect 2 'no command' inf a.h5
expect 2 'no flag' info --jsno a.h5
"$talweg" --help | grep -q 'exit code'

# Files as users keep them after h5repack, and one of format version 2.
cp "$2"/v2_packed.h5 packed.h5
expect 0 '^p1024 +1 +float32 +sgd +1 ' info packed.h5
grep -qF '"format_version":2' output.json
if command -v h5repack >/dev/null; then
  for file in a.h5 packed.h5; do
    for flags in "--low=2 --high=2" -L "-S PAGE" "-f GZIP=6 -m 1" "-l COMPA"; do
      [ "$file $flags" != "packed.h5 -l COMPA" ] || continue # its table is too long for that
      read -ra words <<<"$flags"
      h5repack "${words[@]}" $file repacked.h5
      expect 0 '' verify repacked.h5
      expect 0 '' diff $file repacked.h5
    done
  done
fi
