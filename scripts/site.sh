#!/usr/bin/env bash
# Builds the manual into build/site/, with references for C++, C, Fortran and Python. It fails if a
# link leads nowhere. It compiles nothing: Python's reference comes from the package's type stub.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
cd "$root"

install_packages doxygen python3-venv
tools=$cache/site-tools
[ -x "$tools/bin/pip" ] || python3 -m venv --clear "$tools"
quietly "$cache/logs/pip.log" "$tools/bin/pip" install -r docs/site/requirements.txt

# The pages link to sources, which become plain files of the site.
pages=build/site-pages
rm -rf "$pages"
mkdir -p "$pages/reference"
cp -R ./*.md CITATION.cff LICENSE docs examples include perf_tests spack src unit_tests "$pages"
cp docs/site/python-reference.md "$pages"
rm -r "$pages/docs/site" "$pages/unit_tests/reference"

# reference NAME SETTING...
reference() {
  printf '%s\n' "@INCLUDE = .ci/Doxyfile" "PROJECT_NAME = Talweg" "GENERATE_HTML = YES" \
    "GENERATE_PERLMOD = NO" "OUTPUT_DIRECTORY = $pages/reference" "HTML_OUTPUT = $1" "${@:2}" | doxygen -
}
reference cpp
reference fortran "INPUT = src/bindings/fortran" "FILE_PATTERNS = *.F90" "EXCLUDE_PATTERNS = */c_api.F90" \
  "OPTIMIZE_FOR_FORTRAN = YES" "EXTRACT_ALL = YES" "WARN_AS_ERROR = NO" "WARNINGS = NO"
quietly "$cache/logs/site.log" "$tools/bin/mkdocs" build --config-file docs/site/mkdocs.yml
say "the manual starts at $root/build/site/index.html"
