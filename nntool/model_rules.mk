# Turns a project's model into $(MODEL_BUILD)/$(MODEL_PREFIX)Kernels.c, its headers and its flash file.
# Include it after model_decl.mk, once for each network:
#     include $(shell nntool-isolated --makefile)
# docs/migrating.md lists the variables and targets. Names that begin with _nn_ are private.

_nn_rules := $(lastword $(MAKEFILE_LIST))
_nn_default_goal := $(.DEFAULT_GOAL)

# This file is installed as PREFIX/lib/pythonX.Y/site-packages/nntool/model_rules.mk. A checkout has no such prefix.
NNTOOL_LAUNCHER ?= $(or $(realpath $(dir $(_nn_rules))../../../../bin/nntool-isolated),nntool-isolated)
override NNTOOL = $(NNTOOL_LAUNCHER)

ifeq ($(strip $(MODEL_PREFIX)),)
  $(error MODEL_PREFIX is not set: include nntool's model_rules.mk after model_decl.mk)
endif
_nn_build := $(or $(strip $(MODEL_BUILD)),BUILD_MODEL$(strip $(MODEL_SUFFIX)))
_nn_stem := $(_nn_build)/$(strip $(MODEL_PREFIX))
_nn_trained := $(TRAINED_MODEL) $(TRAINED_TFLITE_MODEL) $(TRAINED_ONNX_MODEL)
_nn_source := $(firstword $(wildcard $(_nn_trained)) $(_nn_trained) $(MODEL_PATH) $(MODEL_TFLITE))
_nn_script := $(firstword $(NNTOOL_SCRIPT) $(NNTOOL_SCRIPT_DEPLOY) model/nntool_script)
_nn_header := $(firstword $(MODEL_HEADER) $(strip $(MODEL_PREFIX))Info.h)
_nn_copy := $(_nn_stem)$(suffix $(_nn_source))
_nn_written := $(_nn_stem)Kernels.h $(_nn_build)/$(_nn_header) $(_nn_stem)_L3_Flash_Const.dat
ifdef MODEL_AT_ONLY
  $(error $(AT_MODEL_PATH) is a hand-written AutoTiler model, which nntool cannot build: unset AT_MODEL_PATH)
endif
ifeq ($(_nn_source),)
  $(error TRAINED_MODEL is not set: name the .tflite or .onnx file before including nntool's model_rules.mk)
endif

# Make splits names at spaces, and reads some marks in a rule as its own. The shell gets file names in quotes.
_nn_marks := : ; = % * ? [ $$ \ \# |
_nn_shell_marks := $(_nn_marks) ' " ` & < > ( ) { }
_nn_refuse = $(if $(strip $(word 2,$2) $(filter -%,$2) $(foreach _nn_mark,$3,$(findstring $(_nn_mark),$2))),\
    $(error $1 is '$2': choose a name without spaces, a leading dash or any of $3))
$(call _nn_refuse,MODEL_PREFIX,$(MODEL_PREFIX),$(_nn_shell_marks) - . +)
$(foreach _nn_name,MODEL_BUILD MODEL_TRAIN_BUILD TENSORS_DIR MODEL_SRC MODEL_HEADER,\
    $(call _nn_refuse,$(_nn_name),$($(_nn_name)),$(_nn_shell_marks)))
$(foreach _nn_name,TRAINED_MODEL TRAINED_TFLITE_MODEL TRAINED_ONNX_MODEL NNTOOL_SCRIPT,\
    $(call _nn_refuse,$(_nn_name),$($(_nn_name)),$(_nn_marks)))
_nn_quoted = '$(subst ','\'',$1)'

# The SDK's emulation defines variables in a header, which GCC 10 and later refuse, and its kernels call libm.
ifneq ($(filter -D__EMUL__,$(CFLAGS)),)
  CFLAGS += -fcommon
  LIBS += -lm
endif

# The variables that the script names, as $(NAME) or {NAME}.
_nn_reference := \$$\([A-Za-z_][A-Za-z0-9_]*\)|\{[A-Za-z_][A-Za-z0-9_]*\}
_nn_named := $(sort $(shell grep -saoE '$(_nn_reference)' $(call _nn_quoted,$(_nn_script)) | tr -d '$$(){}'))

# A later network overwrites the variables, so each inclusion keeps their values. The last reads them when its
# recipes run, as a Makefile may set them below the include.
_nn_last := $(_nn_stem)
_nn_text = $(if $(filter environment,$(origin $1)),$(value $1),$($1))
_nn_get = $(if $(filter $(_nn_last),$(_nn_this)),$(call _nn_text,$1),$($(_nn_this).$1))
_nn_kept := NNTOOL_EXTRA_FLAGS QUANT_FLAG MODEL_GENFLAGS_EXTRA MODEL_GEN_EXTRA_FLAGS IMAGES \
    MODEL_L1_MEMORY MODEL_L2_MEMORY MODEL_L3_MEMORY
$(foreach _nn_name,$(_nn_kept) $(_nn_named),$(eval $(_nn_stem).$(_nn_name) := $$(call _nn_text,$(_nn_name))))
$(_nn_stem)._named := $(_nn_named)
$(_nn_stem)._script := $(_nn_script)
$(_nn_stem)._source := $(_nn_source)
$(_nn_stem)._places := -M $(_nn_build) -m $(firstword $(MODEL_SRC) $(strip $(MODEL_PREFIX))Model.c) \
    -T $(firstword $(TENSORS_DIR) $(_nn_build)/tensors) -H $(_nn_header)

_nn_open_flags = $(strip $(call _nn_get,NNTOOL_EXTRA_FLAGS) $(call _nn_get,QUANT_FLAG))
_nn_budget = $(addprefix --$1 ,$(call _nn_get,MODEL_$1_MEMORY))
_nn_generate = $(strip $(NNTOOL) -g $(_nn_this).json $($(_nn_this)._places) $(call _nn_get,MODEL_GENFLAGS_EXTRA) \
    $(foreach _nn_level,L1 L2 L3,$(call _nn_budget,$(_nn_level))))

# Values reach the script through the environment, so that no shell reads them.
_nn_passed = $(foreach _nn_name,$($(_nn_this)._named),$(_nn_name)="$$_nn_value_$(_nn_name)")
$(foreach _nn_name,$(_nn_named),\
    $(eval $(_nn_stem).json: export _nn_value_$(_nn_name) = $$(call _nn_get,$(_nn_name))))

$(addprefix $(_nn_stem),.json .script_settings .code_settings Kernels.c): _nn_this := $(_nn_stem)

# These two files change when the settings of their step do.
$(_nn_stem).script_settings: export _nn_settings = $($(_nn_this)._source) $($(_nn_this)._script) $(_nn_open_flags) \
    $(foreach _nn_name,$($(_nn_this)._named),$(_nn_name)=$(call _nn_get,$(_nn_name)))
$(_nn_stem).code_settings: export _nn_settings = $(_nn_generate) $(call _nn_get,MODEL_GEN_EXTRA_FLAGS)
$(_nn_stem).script_settings $(_nn_stem).code_settings: _nn_always | $(_nn_build)
	@printf '%s\n' "$$_nn_settings" | cmp -s - $@ || printf '%s\n' "$$_nn_settings" >$@

ifneq ($(_nn_source),$(_nn_copy))
$(_nn_copy): $(_nn_source) $(_nn_stem).script_settings
	cp -f $(call _nn_quoted,$<) $@
endif

# Without a recipe, so that a project's own rule for its samples stands.
$(IMAGES):
_nn_samples = $(strip $(call _nn_get,IMAGES))
_nn_save_samples = $(if $(and $(_nn_samples),$(wildcard model/save_samples.py)),\
    test -e $(_nn_samples) || { mkdir -p $(_nn_samples) && \
    $(or $(MODEL_PYTHON),python3) model/save_samples.py -d $(_nn_samples) -n 5 || { rmdir $(_nn_samples); false; }; })

$(_nn_stem).json: $(_nn_copy) $(_nn_script) $(_nn_stem).script_settings $(_nn_rules) $(wildcard $(IMAGES)) | $(IMAGES)
	@rm -f $@; $(_nn_save_samples)
	$(_nn_passed) $(NNTOOL) -s $(call _nn_quoted,$($(_nn_this)._script)) $< $(_nn_open_flags) || { rm -f $@; false; }
	@test -f $@ || { echo $(call _nn_quoted,$($(_nn_this)._script))" did not write $@: end it with save_state" >&2; false; }

# One target stands for all that the command writes: GNU Make has grouped targets only since 4.3.
# It first removes its own targets, since nntool -g overwrites nothing that NNTool left there.
$(_nn_stem)Kernels.c: _nn_others := $(_nn_written)
$(_nn_stem)Kernels.c: _nn_placeholders := $(addprefix $(_nn_build)/,Expression_Kernels.c Expression_Kernels.h \
    $(firstword $(MODEL_SRC) $(strip $(MODEL_PREFIX))Model.c))
$(_nn_stem)Kernels.c: $(_nn_stem).json $(_nn_stem).code_settings \
        $(if $(filter-out $(wildcard $(_nn_written)),$(_nn_written)),_nn_always)
	@rm -f $@ $(_nn_others) $$(grep -Ls 'Generated by nntool,' $(_nn_placeholders))
	$(_nn_generate) -o $(@D) -c $(@D) $(call _nn_get,MODEL_GEN_EXTRA_FLAGS)
	@touch -c $@ $(_nn_others)
$(_nn_written) $(_nn_build)/$(strip $(MODEL_PREFIX))Model.c: $(_nn_stem)Kernels.c ;
$(sort $(addprefix $(_nn_build)/Expression_Kernels.,c h) $(MODEL_EXPRESSIONS)): $(_nn_stem)Kernels.c

# Under make -j, the application's sources wait for the headers and its flash image for the weights.
$(sort $(filter-out %Kernels.c $(_nn_build)/% $(MODEL_EXPRESSIONS),$(APP_SRCS) $(PULP_APP_SRCS) $(SRCS))): \
    | $(_nn_stem)Kernels.c
$(abspath $(_nn_stem)_L3_Flash_Const.dat): $(filter-out /%,$(_nn_stem)_L3_Flash_Const.dat)

ifeq ($(filter $(_nn_build),$(_nn_builds)),)
_nn_builds := $(_nn_builds) $(_nn_build)
$(_nn_build):
	mkdir -p $@

# For projects whose own rules run the tiler.
_nn_tiler := $(firstword $(MODEL_GEN_EXE) $(_nn_build)/GenTile)
$(_nn_tiler): _nn_this := $(_nn_stem)
$(_nn_tiler): export _nn_command = $(_nn_generate)
$(_nn_tiler): $(_nn_stem).json $(_nn_stem).code_settings
	@printf '#!/bin/sh\nexec %s "$$@"\n' "$$_nn_command" >$@ && chmod +x $@
compile_model: $(_nn_tiler)
endif

nntool_state: $(_nn_stem).json
model nntool_gen: $(_nn_stem)Kernels.c
test_images: $(IMAGES)

ifndef _nn_included
_nn_included := yes
test_images: _nn_this = $(_nn_last)
test_images:
	@$(_nn_save_samples)
clean_model:
	rm -rf $(_nn_builds)
clean_train:
	rm -rf $(MODEL_TRAIN_BUILD)
clean_images:
	rm -rf $(IMAGES)
# A pattern, so that it gives way to the rule that some projects have under the name clean_at_model.
clean_at_%:
	rm -f $(foreach _nn_name,GenTile *.dat,$(addsuffix /$(_nn_name),$(_nn_builds)))
.PHONY: model nntool_state nntool_gen compile_model test_images train tflite _nn_always
.PHONY: clean_model clean_train clean_images
endif

.DEFAULT_GOAL := $(_nn_default_goal)
