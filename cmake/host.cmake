tako_library(tako_pq FOLDERS pq PACKAGES libpq)
target_link_libraries(tako_pq PUBLIC tako_common)

tako_library(tako_host
  FOLDERS net store engine targets apps forms http api gateway takod
  PACKAGES gnutls sqlite3 md4c-html libcurl>=7.87)
target_link_libraries(tako_host PUBLIC tako_pq resolv)
find_library(WSLAY_LIBRARY wslay REQUIRED) # it has no file for pkg-config
target_link_libraries(tako_host PUBLIC ${WSLAY_LIBRARY})
tako_embed(tako_host host_files forms/*.json forms/edge/*.json forms/v1/*.json docs/*.md
           docs/forms/*.md src/api/openapi.yaml src/takod/*.json src/store/*/*.sql)
tako_embed(tako_host runtime_files runtime/*.js runtime/*/*.js)
tako_embed(tako_host console_files console/*.html console/*.svg console/*.js console/*/*.js
           console/*/*.css)

add_executable(takod src/takod/main.c)
target_link_libraries(takod PRIVATE tako_host)
install(TARGETS takod)
