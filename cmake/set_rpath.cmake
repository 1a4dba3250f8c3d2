# Script: replaces the library search path of FILE with RPATH.
file(RPATH_SET FILE "${FILE}" NEW_RPATH "${RPATH}")
