cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(PETFuzzySegmentation)

# For the publisher to set, here and as scm_url in PETFuzzySegmentation.json: the project's repository on GitHub.
set(PETFUZZY_URL "" CACHE STRING "Address of the published repository")
if(NOT PETFUZZY_URL)
  message(WARNING "PETFUZZY_URL is not set, so the catalogue entry has no homepage, icon or screenshots.")
endif()

set(EXTENSION_HOMEPAGE "${PETFUZZY_URL}")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "PETFuzzySegmentation contributors")
set(EXTENSION_DESCRIPTION "Outlines tumours on PET with one click, measures SUV, volume and TLG, and exports an RT Structure Set on the planning CT.")
set(EXTENSION_ICONURL "${PETFUZZY_URL}/raw/main/Resources/PETFuzzySegmentation.png")
set(EXTENSION_SCREENSHOTURLS "${PETFUZZY_URL}/raw/main/Resources/Screenshots/main.png")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(PETFuzzySegmentation)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
