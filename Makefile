# `make demo` and `make test` do all their own set-up, each in a virtual environment of its own.
PYTHON ?= $(shell .ci/python)
DEMO_VENV ?= .venv-demo
VENV ?= .venv
WORKERS ?= 2
# The tests' sound server and broker, on Debian and Ubuntu.
APT_PACKAGES = git libasound2-plugins libmysofa1 libportaudio2 mosquitto openssl pulseaudio pulseaudio-utils alsa-utils systemd
# To compile pocketsphinx, which has no wheel for Python 3.14. Of Debian's Pythons, the headers are a package too.
APT_PACKAGES += gcc libc6-dev $(patsubst /usr/bin/%,%-dev,$(filter /usr/bin/python3%,$(PYTHON)))

# The packages are installed uncompiled, and container images often set this. With it, each of the tests' many
# processes would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint system-packages

demo: $(DEMO_VENV)/ready
	@$(DEMO_VENV)/bin/drivetone demo

# A file's tests stay on one worker, as they share slow fixtures. tests/conftest.py orders the files.
test: system-packages $(VENV)/ready
	PATH="$(abspath $(VENV))/bin:$$PATH:/usr/sbin" pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

lint: $(VENV)/ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

system-packages:
	@.ci/apt-install $(APT_PACKAGES)

# Installs $(1) in the target's environment, which is made afresh if it has another Python.
define install
	@echo "Installing into $(@D), with $$($(PYTHON) -V)"
	@[ "$$($(@D)/bin/python -V 2>&1)" = "$$($(PYTHON) -V)" ] && [ -e $(@D)/bin/pip ] || $(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet $(1) || { \
		echo "That was $$($(PYTHON) -V). If pip found no wheel, install Python $$(cat .python-version)." >&2; exit 1; }
	touch $@
endef

$(DEMO_VENV)/ready: pyproject.toml .python-version
	$(call install,--editable .)

EXTRAS = dev,export,tflite,transcripts
# Most of these packages' modules are never imported, and compiling them all takes minutes.
$(VENV)/ready: pyproject.toml .python-version | system-packages
	$(call install,--no-compile torch==2.13.0 --editable ".[$(EXTRAS)]")
