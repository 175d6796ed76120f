# Geometry and planning, which the daemon and every worker share.
add_library(kernels STATIC
    chain/args.c chain/explain.c chain/lowering.c chain/parse.c chain/plan.c chain/ratio.c chain/signal.c chain/values.c
    design/biquads.c design/butterworth.c design/dft.c design/firwin.c design/window.c
    ops/cfar.c ops/channelize.c ops/correlate.c ops/covariance.c ops/delay.c ops/fft.c ops/filtering.c ops/fir.c
    ops/fm_demod.c ops/frame.c ops/framing.c ops/hilbert.c ops/iir.c ops/integrate.c ops/mel.c ops/mix.c
    ops/peaks.c ops/pointwise.c ops/psd.c ops/reduce.c ops/resample.c ops/select.c ops/shift.c ops/stft.c
    ops/table.c
    stages/format.c stages/program.c stages/reach.c stages/slice.c)
target_link_libraries(kernels PUBLIC base m)

gpudsp_require(FFTW fftw3f)
add_library(kernels_cpu STATIC cpu/cpu.c cpu/fft.c)
target_link_libraries(kernels_cpu PUBLIC kernels PkgConfig::FFTW)

if(GPUDSP_CUDA)
    add_library(kernels_cuda STATIC cuda/lane.c cuda/launch.cu cuda/run.c
        stages/convolve/large_blocks_cuda.cu
        stages/polyphase/columns_cuda.cu stages/polyphase/decimator_cuda.cu stages/polyphase/resampler_cuda.cu)
    target_link_libraries(kernels_cuda PUBLIC kernels CUDA::cudart_static CUDA::cufft)
endif()

foreach(stage cfar convolve delay discriminate frame gather map matrix peaks polyphase reduce spectrum transform)
    target_sources(kernels PRIVATE stages/${stage}/${stage}.c)
    target_sources(kernels_cpu PRIVATE stages/${stage}/${stage}_cpu.c)
    if(GPUDSP_CUDA)
        target_sources(kernels_cuda PRIVATE stages/${stage}/${stage}_cuda.cu)
    endif()
endforeach()
