# The learner's targets, for a folder that holds the kit's source: a clone, a hand-out or a course.
# PYTHON=... names the Python to use, and UV= uses pip although uv is present.
KIT ?= .
LABS := .venv/bin/labs
SETUP := $(LABS)
INSTALL := sh $(KIT)/durable_labs/student/setup.sh

include $(KIT)/durable_labs/student/workspace/Makefile

$(LABS): $(KIT)/requirements.lock
	@$(INSTALL) kit
	@touch $@

# A .venv holds whole paths, which break when this folder moves or its Python is removed.
ifneq ($(shell $(INSTALL) check && echo sound),sound)
.PHONY: $(LABS)
endif
