#!/bin/sh
# Put all that the launcher needs, but for its own source, in /opt/llm-entrypoint.
set -eu
here=$(dirname "$0") bundle=/opt/llm-entrypoint conda=/build/conda
library=lib/python3.12

fetch_conda_packages() {
    case $(uname -m) in
        x86_64) platform=linux-64 ;;
        aarch64) platform=linux-aarch64 ;;
        *) echo "The launcher is built for amd64 and arm64, not $(uname -m)." >&2 && exit 1 ;;
    esac
    grep -E "  ($platform|noarch)/" "$here/conda.txt" > wanted
    while read -r _ file; do
        curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$file" \
            "${CONDA_CHANNEL:-https://conda.anaconda.org/conda-forge}/$file"
    done < wanted
    sha256sum --check --quiet wanted
    mkdir $conda
    while read -r _ file; do
        about=about/$(basename "$file" .conda)
        mkdir -p "$about"
        unzip -p "$file" 'pkg-*' | tar --zstd -xC $conda
        unzip -p "$file" 'info-*' | tar --zstd -xC "$about"
        # Some packages keep their licence among their files.
        if [ -d $conda/info ]; then cp -r $conda/info "$about" && rm -r $conda/info; fi
        if [ -d "$about/info/licenses" ]; then
            mkdir -p $bundle/licenses
            cp -r "$about/info/licenses" "$bundle/licenses/$(basename "$about")"
        fi
    done < wanted
}

take_python() {
    mkdir -p $bundle/libexec $bundle/$library/lib-dynload
    cp $conda/bin/python3.12 $bundle/libexec/python
    grep -v '^#' "$here/left-out.txt" | tr -s ' ' '\n' > left-out
    tar -cC $conda/$library --exclude-from=left-out . | tar -xC $bundle/$library
    for name in libz.so.1 libffi.so.8 libssl.so.3 libcrypto.so.3 libgcc_s.so.1; do
        cp $conda/lib/$name $bundle/lib
    done
    cp $conda/ssl/cacert.pem $bundle/lib
    cp -r $conda/share/licenses/* $bundle/licenses # libgcc's
}

install_python_packages() {
    pip=$(find $conda/$library/ensurepip -name 'pip-*.whl')/pip
    $conda/bin/python3.12 "$pip" install --quiet \
        --disable-pip-version-check --root-user-action=ignore --no-cache-dir --no-compile \
        --no-deps --only-binary=:all: --require-hashes --requirement "$here/requirements.txt" \
        --target $bundle/$library/site-packages
    mv $bundle/$library/site-packages/bin/py-spy $bundle/libexec
    rm -r $bundle/$library/site-packages/bin
    rm -r about/libexpat-* $bundle/licenses/libexpat-* # only pip needed it
}

take_what_engines_borrow() {
    cp /usr/bin/tini-static $bundle/libexec/tini
    cp /usr/share/doc/tini/copyright $bundle/licenses/tini
    if grep -q /gperftools- wanted; then
        # Apart from our other libraries, which the engine must not find beside it.
        mkdir $bundle/lib/preload
        cp $conda/lib/libtcmalloc_minimal.so.4 $bundle/lib/preload
    fi
}

build_the_command() {
    mkdir $bundle/bin $bundle/links
    musl-gcc -static -Os -s -Wall -Wextra -Werror -o $bundle/bin/llm-entrypoint "$here/launcher.c"
    cp /usr/share/doc/musl/copyright $bundle/licenses/musl
    for name in llm-entrypoint vllm llama-server llama; do
        ln -s ../bin/llm-entrypoint $bundle/links/$name
    done
    for name in vllm llama-server llama; do
        mkdir -p $bundle/engines/$name
        ln -s ../../bin/llm-entrypoint $bundle/engines/$name/$name
    done
}

# A read-only root cannot cache bytecode, and a copy does not keep modification times.
compile_bytecode() {
    compile="$bundle/libexec/python -IB -m compileall -q --invalidation-mode unchecked-hash"
    $compile $bundle/$library/site-packages
    # The standard library keeps only its bytecode, which halves the files to copy.
    $compile -b -x /site-packages/ $bundle/$library
    find $bundle/$library -name site-packages -prune -o -name '*.py' -exec rm {} +
}

if [ -s /run/secrets/ca ]; then
    export PIP_CERT=/run/secrets/ca
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    binutils ca-certificates curl musl-tools tini unzip zstd > /dev/null
export CURL_CA_BUNDLE="${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}"

mkdir /build
cd /build
fetch_conda_packages
take_python
install_python_packages
take_what_engines_borrow
find $bundle -type f \( -name python -o -name '*.so' -o -name 'lib*.so.*' \) \
    -exec strip --strip-unneeded {} +
build_the_command
compile_bytecode
rm -r $conda "$platform" noarch
