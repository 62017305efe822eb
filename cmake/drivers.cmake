file(GLOB postgres_driver_sources CONFIGURE_DEPENDS drivers/postgres/*.c)
add_executable(tako-driver-postgres ${postgres_driver_sources})
target_link_libraries(tako-driver-postgres PRIVATE tako_pq)
tako_embed(tako-driver-postgres driver_files
  drivers/postgres/*.json drivers/postgres/*.md drivers/postgres/*.sql)
install(TARGETS tako-driver-postgres)
