# The learner's targets, for a folder that holds the kit's source: a clone or a hand-out.
# PYTHON=... names the Python to use, and UV= uses pip although uv is present.
LABS := .venv/bin/labs
SETUP := $(LABS)
INSTALL := sh durable_labs/student/setup.sh

include durable_labs/student/workspace/Makefile

$(LABS): requirements.lock
	@$(INSTALL) kit
	@touch $@

# A .venv holds whole paths, which break when this folder moves or its Python is removed.
ifneq ($(shell $(INSTALL) check && echo sound),sound)
.PHONY: $(LABS)
endif
