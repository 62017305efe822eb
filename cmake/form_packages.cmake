# Form Packages and publisher trust, for the Host and the CLI alike.
tako_library(tako_package FOLDERS package PACKAGES gnutls)
target_link_libraries(tako_package PUBLIC tako_common)
tako_embed(tako_package package_files src/package/*.json src/api/v1/*.json)

target_link_libraries(tako_host PUBLIC tako_package)
target_link_libraries(tako_cli PUBLIC tako_package)
