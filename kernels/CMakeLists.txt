# Stages and their geometry, which the daemon and every worker share.
add_library(kernels STATIC
    design/biquads.c design/butterworth.c design/dft.c design/firwin.c design/kaiser_sinc.c design/polynomial.c
    design/window.c
    graph/cost.c graph/format.c graph/graph.c graph/program.c graph/reach.c graph/subgraph.c graph/walk.c
    passes/convolutions.c passes/kernels.c passes/maps.c passes/passes.c passes/sums.c stages/windows.c)
target_link_libraries(kernels PUBLIC syntax base m)

# From a chain's text to a plan.
gpudsp_require(JSON jansson)
add_library(planner STATIC
    formula/bind.c formula/emit.c formula/parse.c
    lowering/apply.c lowering/args.c lowering/item.c lowering/join.c lowering/listing.c lowering/lowering.c
    lowering/names.c lowering/ratio.c lowering/signal.c lowering/values.c
    ops/cfar.c ops/channelize.c ops/composite.c ops/correlate.c ops/covariance.c ops/delay.c ops/expr.c ops/fft.c
    ops/filtering.c ops/fir.c ops/fm_demod.c ops/fm_stereo.c ops/fold.c ops/frame.c ops/framing.c ops/hilbert.c
    ops/iir.c ops/integrate.c ops/istft.c ops/label.c ops/levels.c ops/mel.c ops/mix.c ops/moving.c ops/peaks.c
    ops/pointwise.c ops/psd.c ops/reduce.c ops/repeat.c ops/resample.c ops/select.c ops/shift.c ops/ssb_demod.c
    ops/stack.c ops/statistics.c ops/stft.c ops/synonyms.c ops/table.c ops/tune.c ops/xcorr.c
    plan/explain.c plan/plan.c plan/ports.c plan/statements.c)
target_link_libraries(planner PUBLIC kernels syntax PkgConfig::JSON)

gpudsp_require(FFTW fftw3f)
add_library(kernels_cpu STATIC cpu/cells.c cpu/cpu.c cpu/fft.c cpu/filter.c cpu/oscillator.c cpu/tiles.c)
target_link_libraries(kernels_cpu PUBLIC kernels PkgConfig::FFTW)

if(GPUDSP_CUDA)
    add_library(kernels_cuda STATIC cuda/fft.c cuda/lane.c cuda/launch.cu cuda/run.c
        cuda/convolve_library.cu cuda/convolve_mixed.cu cuda/interpolate_staged.cu
        cuda/mix_rows.cu cuda/mixed_fft.cu cuda/mixed_fft_kernel.cu
        cuda/polyphase_columns.cu cuda/polyphase_decimator.cu cuda/polyphase_phases.cu
        cuda/polyphase_resampler.cu cuda/short_windows.cu
        cuda/spectrum_library.cu cuda/spectrum_mixed.cu cuda/spectrum_real.cu cuda/spectrum_shared.cu)
    target_link_libraries(kernels_cuda PUBLIC kernels CUDA::cudart_static CUDA::cufft)
endif()

foreach(stage cfar convolve delay delay_sum discriminate fold formula frame gather interpolate map matrix median moving
        overlap packing peaks polyphase receivers reduce repeat spectrum take track transform)
    target_sources(kernels PRIVATE stages/${stage}.c)
    target_sources(kernels_cpu PRIVATE cpu/${stage}.c)
    if(GPUDSP_CUDA)
        target_sources(kernels_cuda PRIVATE cuda/${stage}.cu)
    endif()
endforeach()
