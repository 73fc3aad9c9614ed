PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Two processes with a thread each get more done than one with two. A file stays in one process.
WORKERS ?= 2
PYTEST := $(BIN)/pytest -q -n $(WORKERS) --dist loadscope

ifneq ($(wildcard ../shared/data),)
export CPM_DATA_DIR ?= $(abspath ../shared/data)
endif

.PHONY: book lab pdf test lint pytest verify chapters site test-slow browser

book: $(READY)
	$(BIN)/cpm book

# For example: make lab OPTIONS="--chapter tour --no-browser"
lab: $(READY)
	$(BIN)/cpm lab $(OPTIONS)

pdf: $(READY) browser
	$(BIN)/cpm book --no-run
	$(BIN)/python -m cpm_book.site.pdf

# Two stages at a time, with one process each, leave no core idle. The longest starts first.
test: $(READY) browser
	$(MAKE) -j $(WORKERS) $(if $(filter output-sync,$(.FEATURES)),--output-sync) WORKERS=0 \
		chapters lint pytest site verify

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: $(READY)
	$(PYTEST) tests -m "not slow and not site" --doctest-modules cpm_core cpm_explain cpm_book

verify: $(READY)
	$(BIN)/cpm verify

# An empty cache, so that the chapters really train.
chapters: $(READY)
	mkdir -p _build/test-cache
	find _build/test-cache -mindepth 1 -maxdepth 1 ! -name data -exec rm -rf {} +
	CPM_CACHE_DIR=$(abspath _build/test-cache) OMP_NUM_THREADS=1 \
		$(PYTEST) --no-loadscope-reorder --durations 10 -p chapter_checks book \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg --nbval-cell-timeout 1200

site: $(READY) browser
	$(BIN)/cpm book --no-run
	$(BIN)/pytest -q -n $(WORKERS) tests/book/site -m site

test-slow: $(READY)
	$(BIN)/pytest -q tests -m slow

# The site's checks and the PDF open it in Chromium. Only root on Debian can be given it without asking.
browser:
	@command -v chromium >/dev/null || [ "$$(id -u)" != 0 ] || \
		! command -v apt-get >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium; }

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements.txt -e .
	@# pip would compile on one core, and the packages' own tests too. Some files need a later Python.
	$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib || true
	touch $@
