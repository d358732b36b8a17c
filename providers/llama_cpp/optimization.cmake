# The bindings always ask for llama.cpp's library of helpers for its own programs, which nothing here calls.
set(LLAMA_BUILD_COMMON OFF CACHE BOOL "" FORCE)

# Most of llama.cpp's source loads models and describes their graphs, and takes minutes to optimize
# for no gain. The arithmetic is in ggml, which keeps its own flags.
function(pairproof_optimize_less)
    target_compile_options(llama PRIVATE -O0)
    # These run for every token.
    set_source_files_properties(
        src/llama-batch.cpp src/llama-kv-cache.cpp src/llama-vocab.cpp src/unicode.cpp
        TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O2
    )
endfunction()

if(PROJECT_NAME STREQUAL "llama.cpp" AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.19 AND NOT MSVC)
    cmake_language(DEFER CALL pairproof_optimize_less)
endif()
