# A learner's targets. Each runs the `labs` command of the same name, which has more options.
LABS ?= $(firstword $(wildcard .venv/bin/labs) labs)
LEARNER_TARGETS := $(lastword $(MAKEFILE_LIST))
RUN = LABS_VIA_MAKE=1 $(LABS)

.DEFAULT_GOAL := list
.PHONY: help grade watch list show hint solution reset handin update doctor dev-server server worker

help: ## List these targets
	@echo "Add LAB=103 to name a lab, and PRINTS=1 to see all that your code prints."
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' \
		$(LEARNER_TARGETS) $(filter-out $(LEARNER_TARGETS),$(MAKEFILE_LIST))

grade: $(SETUP) ## Grade your answers, or with FROM=DIR those under DIR
	@$(RUN) grade $(LAB) $(if $(FROM),--from "$(FROM)") $(if $(PRINTS),--prints)

watch: $(SETUP) ## Grade each lab as you save it
	@$(RUN) watch $(LAB) $(if $(PRINTS),--prints)

list: $(SETUP) ## Show your progress, and what to do next. Bare `make` does this
	@$(RUN) list $(LAB)

show: $(SETUP) ## Read a lesson
	@$(RUN) show $(LAB)

hint: $(SETUP) ## Get one more hint for the task that fails
	@$(RUN) hint $(LAB)

solution: $(SETUP) ## Compare a passing answer with the solution
	@$(RUN) solution $(LAB)

reset: $(SETUP) ## Start LAB again, keeping a backup
	@$(RUN) reset $(LAB)

handin: $(SETUP) ## Pack your answers into handin.zip
	@$(RUN) handin $(LAB)

update: $(SETUP) ## Bring in new labs and lessons, leaving your answers alone
	@$(RUN) update

doctor: $(SETUP) ## Check that this machine can do the labs
	@$(RUN) doctor

dev-server: $(SETUP) ## Install Temporal's dev server, if it is missing
	@$(dir $(shell command -v $(LABS) || echo $(LABS)))python -m durable_labs.live.install

server: $(SETUP) ## Run a real Temporal server, with its Web UI
	@$(RUN) live server

worker: $(SETUP) ## Run your answer to LAB on that server
	@$(RUN) live worker $(LAB) $(if $(FROM),--from "$(FROM)")
