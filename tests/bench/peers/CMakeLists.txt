# A project of its own, which only the benchmark builds, so that nothing else needs these libraries.
cmake_minimum_required(VERSION 3.22)
project(peers LANGUAGES CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PEERS REQUIRED IMPORTED_TARGET gnuradio-analog gnuradio-blocks gnuradio-filter spdlog volk)

add_executable(peers gnuradio.cc liquid.cc main.cc volk.cc)
target_compile_features(peers PRIVATE cxx_std_20)
target_compile_options(peers PRIVATE -O3 -march=native -Wall)
target_link_libraries(peers PRIVATE PkgConfig::PEERS liquid)
