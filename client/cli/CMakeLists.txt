gpudsp_require(FILES jansson sndfile libarchive zlib cairo)

add_library(cli STATIC
    bench.c explain.c extract.c probe.c run.c source.c status.c
    common/interrupt.c common/options.c common/range.c common/say.c common/session.c common/utc.c
    detect/annotations.c detect/cores.c detect/detect.c detect/detector.c detect/grid.c detect/intake.c
    detect/noise_floor.c detect/owners.c detect/pieces.c detect/recording.c detect/report.c detect/searchers.c
    detect/skirts.c detect/table.c detect/timing.c detect/track.c detect/tracks.c detect/waterfall.c
    files/arrays.c files/chain.c files/draft.c files/hints.c files/names.c files/npy.c files/numbers.c files/parallel.c
    files/pattern.c files/text.c
    in/bytes.c in/dada_in.c in/guppi_header.c in/guppi_in.c in/input.c in/keys.c in/measure.c in/npy_in.c in/origins.c
    in/readers.c in/reorder.c in/sdriq_in.c in/sigmf_archive.c in/sigmf_in.c in/sigmf_meta.c in/sound_in.c
    in/telescope.c in/vdif_codes.c in/vdif_frames.c in/vdif_header.c in/vdif_in.c in/wav_length.c in/wav_samples.c
    net/assembler.c net/backlog.c net/counted.c net/difi.c net/difi_header.c net/history.c net/losses.c net/net_in.c
    net/parser.c net/placer.c net/plain.c net/receiver.c net/survey.c net/udp.c net/vdif.c net/waiting.c net/zeros.c
    out/csv_out.c out/fil_out.c out/legs.c out/naming.c out/npy_out.c out/output.c out/part.c out/png_out.c
    out/png_out_drawing.c out/png_out_layout.c out/rotate_out.c out/sigmf_describe.c out/sigmf_legs.c out/sigmf_out.c
    out/sigmf_stretch.c out/sound_out.c out/split_out.c out/writers.c
    picture/canvas.c picture/figure.c picture/png_file.c picture/raster.c picture/ruler.c
    transfer/clash.c transfer/control.c transfer/listen.c transfer/many.c transfer/open_input.c transfer/pooling.c
    transfer/ports.c transfer/pump.c transfer/queue.c transfer/selection.c transfer/share.c transfer/split.c
    transfer/transfer.c)
target_link_libraries(cli PUBLIC gpudsp_static syntax base PkgConfig::FILES Threads::Threads m)

add_executable(gpudsp main.c)
target_link_libraries(gpudsp PRIVATE cli)
install(TARGETS gpudsp RUNTIME DESTINATION bin)
install(FILES gpudsp.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME gpudsp)
