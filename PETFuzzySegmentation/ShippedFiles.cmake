# Everything in this folder is shipped, so that a new file cannot be forgotten. Configure again after adding one.
file(GLOB_RECURSE shipped RELATIVE "${CMAKE_CURRENT_LIST_DIR}" "${CMAKE_CURRENT_LIST_DIR}/*")
list(FILTER shipped EXCLUDE REGEX "(^|/)(\\.|__pycache__/)|^CMakeLists\\.txt$|\\.cmake$|~$")

set(MODULE_PYTHON_SCRIPTS ${shipped})
list(FILTER MODULE_PYTHON_SCRIPTS INCLUDE REGEX "\\.py$")
set(MODULE_PYTHON_RESOURCES ${shipped})
list(FILTER MODULE_PYTHON_RESOURCES EXCLUDE REGEX "\\.py$")
