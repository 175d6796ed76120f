gpudsp_require(YAML yaml-0.1)
gpudsp_require(SERVICE libuv libsystemd jansson)

add_library(schedule STATIC
    schedule/borders.c schedule/cut.c schedule/epochs.c schedule/flow.c schedule/job.c schedule/last_batch.c
    schedule/ring_sizes.c schedule/scheduler.c schedule/segments.c schedule/shard_sizes.c)
target_link_libraries(schedule PUBLIC planner)

add_library(config STATIC config/access.c config/config.c config/document.c)
target_link_libraries(config PUBLIC schedule PkgConfig::YAML)

add_library(supervisor STATIC
    supervisor/buffers.c supervisor/channel.c supervisor/connections.c supervisor/discover.c supervisor/entrance.c
    supervisor/gpus.c supervisor/job_epochs.c supervisor/job_start.c supervisor/job_wire.c supervisor/jobs.c
    supervisor/listeners.c supervisor/log.c supervisor/metrics.c supervisor/plan_cache.c supervisor/plan_wire.c
    supervisor/plans.c supervisor/policy.c supervisor/pool.c supervisor/query.c supervisor/quota.c supervisor/service.c
    supervisor/sharing.c supervisor/sources.c supervisor/status.c)
target_link_libraries(supervisor PUBLIC config schedule wire PkgConfig::SERVICE)
add_executable(gpudspd supervisor/main.c)
target_link_libraries(gpudspd PRIVATE supervisor)
install(TARGETS gpudspd RUNTIME DESTINATION bin)

add_library(worker STATIC
    worker/fft_cache.c worker/helper.c worker/hub.c worker/loop.c worker/memories.c worker/runner.c worker/store.c
    worker/task.c)
target_link_libraries(worker PUBLIC kernels wire Threads::Threads)

function(add_helper name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/gpudsp
        INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} RUNTIME DESTINATION libexec/gpudsp)
endfunction()

add_library(cpu_device STATIC worker/cpu_device.c)
target_link_libraries(cpu_device PUBLIC worker kernels_cpu)
add_helper(gpudsp-worker-cpu worker/cpu_main.c cpu_device)

if(GPUDSP_CUDA)
    add_library(cuda_gpus STATIC worker/cuda_gpus.c)
    gpudsp_require(NUMA numa)
    target_link_libraries(cuda_gpus PUBLIC base CUDA::cudart_static PkgConfig::NUMA)
    add_library(cuda_device STATIC
        worker/cuda_bulk.c worker/cuda_device.c worker/cuda_imports.c worker/cuda_pinning.c worker/cuda_plans.c
        worker/cuda_precompile.c worker/cuda_quick.c)
    target_link_libraries(cuda_device PUBLIC worker kernels_cuda cuda_gpus ${CMAKE_DL_LIBS})
    add_helper(gpudsp-worker-cuda worker/cuda_main.c cuda_device)
    add_helper(gpudsp-link-probe worker/link_probe.c cuda_gpus)
endif()
