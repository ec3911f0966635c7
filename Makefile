PYTHON ?= python3
# tflite-runtime ended at Python 3.11.
TFLITE_PYTHON ?= python3.11
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)
TEST_PACKAGES := chromium mbpoll mosquitto mosquitto-clients openssl socat systemd
PYTEST := -m pytest -q -n 2 --dist loadfile

# Install those of the named Debian packages that are missing.
apt = dpkg -s $(1) >/dev/null 2>&1 || ! command -v apt-get >/dev/null || \
	{ $(SUDO) apt-get update -qq && \
	  $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1); }

.PHONY: demo setup test lint test-tflite test-wheel

demo: .venv/.tools
	.venv/bin/chillwatch-tools demo

setup: .venv/.dev
	@$(call apt,$(TEST_PACKAGES))

test: lint
	.venv/bin/python $(PYTEST)

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The gateway's diagnosis on the runtime of 32-bit ARM, with none of the tools' dependencies.
test-tflite: setup
	$(TFLITE_PYTHON) -m venv .venv-tflite
	.venv-tflite/bin/pip install -q -e '.[test]' 'numpy<2' tflite-runtime==2.14.0
	.venv-tflite/bin/pip uninstall -q -y ai-edge-litert
	.venv-tflite/bin/python $(PYTEST) tests/core tests/model tests/formats tests/daemon

# The demo from a wheel that was built from the sdist, outside the checkout.
test-wheel: setup
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	.venv/bin/python -m build --outdir "$$work" . >/dev/null; \
	$(PYTHON) -m venv "$$work/venv"; cd "$$work"; \
	venv/bin/pip install -q "$$(ls *.whl)[tools]"; \
	venv/bin/chillwatch-tools demo --json >events; \
	grep '"kind":"fault","state":"raised"' events

.venv/bin/pip:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(call apt,python3-venv); }
	$(PYTHON) -m venv .venv

.venv/.tools .venv/.dev: .venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install -q -e '.[$*]'
	@touch $@
