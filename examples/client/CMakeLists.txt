cmake_minimum_required(VERSION 3.22)
project(tako_examples LANGUAGES C)

find_package(Tako REQUIRED)

add_executable(create create.c)
target_link_libraries(create PRIVATE Tako::tako)

add_executable(create_many create_many.c)
target_link_libraries(create_many PRIVATE Tako::static)
