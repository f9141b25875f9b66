# Each target sets up .venv with what it needs. With ROS 2 sourced, that ROS and its NumPy are used.
PYTHON ?= python3
DISTRO ?= jazzy
VENV := .venv
PY := $(VENV)/bin/python

ifdef ROS_DISTRO
VENV_OPTIONS := --system-site-packages
ROS_PACKAGES = $(shell $(PYTHON) -c "import numpy; print('numpy==' + numpy.__version__)")
else
ROS_PACKAGES := 'ros-$(DISTRO)-rclpy[fastrtps]' ros-$(DISTRO)-std-srvs \
	$(foreach kind,diagnostic geometry sensor visualization,ros-$(DISTRO)-$(kind)-msgs)
endif

EXTRAS_demo := sim,bags
EXTRAS_test := all,test,lint
EXTRAS_bench := all,test,bench

.PHONY: demo test lint bench clean
.PRECIOUS: $(VENV)/ready-%

demo: $(VENV)/ready-demo
	$(PY) -m grasp_models demo $(ARGS)

test: $(VENV)/ready-test
	$(PY) -m pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: $(VENV)/ready-test
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

bench: $(VENV)/ready-bench
	$(PY) -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) *.egg-info .mypy_cache .pytest_cache .ruff_cache

$(VENV)/ready-%: setup.py | $(VENV)/bin/pip
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(PY) -m pip install --quiet --editable '.[$(EXTRAS_$*)]' $(ROS_PACKAGES)
	@touch $@

$(VENV)/bin/pip:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 10) or sys.exit('needs Python 3.10 or later: make PYTHON=...')"
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
