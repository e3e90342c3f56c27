# Installs the binaries and the bundled results inside the Python package, where it looks for them.
#
# For a wheel, scikit-build-core adds the Python code and the results, and pip adds the command.
# Otherwise they go to <prefix>/lib/flopwise, with the checkout's launcher, which sees to the Python packages.

if(SKBUILD)
  set(package flopwise)
else()
  set(home lib/flopwise)
  set(package ${home}/python/flopwise)
  install(DIRECTORY harness/flopwise plots/flopwise_plots DESTINATION ${home}/python
    PATTERN __pycache__ EXCLUDE)
  file(GLOB results CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/results/*.json)
  install(FILES ${results} DESTINATION ${package}/results)
  install(DIRECTORY results/published DESTINATION ${package}/results)
  install(PROGRAMS flopwise DESTINATION ${home})
  install(FILES pyproject.toml environment.yml DESTINATION ${home})
  # The link is relative, so that the prefix can be moved.
  install(CODE "
    set(command \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/flopwise\")
    message(STATUS \"Installing: \${command}\")
    file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin\")
    file(CREATE_LINK ../${home}/flopwise \"\${command}\" SYMBOLIC)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${CMAKE_INSTALL_PREFIX}/bin/flopwise\")")
endif()

# cuFFT, NCCL and a cluster's MPI are seldom on the loader's own path.
get_property(binaries GLOBAL PROPERTY FLOPWISE_BINARIES)
set_target_properties(${binaries} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${binaries} RUNTIME DESTINATION ${package}/bin)

# The commit is read when installing, since commits come and go without a new configuration.
find_package(Git QUIET)
string(CONFIGURE [[
  set(commit "")
  # Without its own .git, git would answer for an unrelated repository further up.
  if(EXISTS "@PROJECT_SOURCE_DIR@/.git")
    execute_process(COMMAND "@GIT_EXECUTABLE@" describe --always --dirty --abbrev=40 --exclude=*
      WORKING_DIRECTORY "@PROJECT_SOURCE_DIR@" OUTPUT_VARIABLE commit ERROR_QUIET)
  endif()
  file(WRITE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/@package@/COMMIT" "${commit}")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/@package@/COMMIT")
]] write_commit @ONLY)
install(CODE "${write_commit}")
