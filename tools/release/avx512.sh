#!/usr/bin/env bash
# Runs the AVX-512 code on a host that lacks it: in Linux, on the Skylake-X that Bochs emulates.
# It takes the programs in build/bin, so run tools/test.sh first.
# shellcheck source=tools/release/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
ensure_packages bochs bochsbios bochs-term vgabios isolinux syslinux-common xorriso busybox-static cpio
machine=$work/avx512 root=$work/avx512/root disc=$work/avx512/disc
rm -rf "$machine"
mkdir -p "$root"/{bin,dev,proc,tmp,optest} "$disc"
cd "$machine"

step "a boot disc"
apt-get download -qq "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2; exit }')"
dpkg-deb --fsys-tarfile ./linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$disc/linux"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$disc"
# Linux turns AVX off if it tries the compacted forms of XSAVE, whose size Bochs misreports.
cat >"$disc/isolinux.cfg" <<'CONFIG'
default linux initrd=files console=ttyS0 quiet mitigations=off clearcpuid=xsaves,xsavec
CONFIG

cp /bin/busybox "$root/bin"
for program in run-op-test optest_tests; do
  strip -o "$root/bin/$program" "$checkout/build/bin/$program"
  ldd "$root/bin/$program" | grep -o '/[^ ]*' | xargs cp --parents -L -t "$root"
done
cp -r "$checkout"/{cases,golden} "$root/optest"
cat >"$root/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install /bin
mount -t proc proc /proc
cd /optest
# Two faults of Bochs: binding a function lazily loses its arguments' upper lanes, and ties round
# away from zero on the way to float16.
export LD_BIND_NOW=1
echo 'known_failure { case: "*/to=float16*" reason: "Bochs" }' >bochs.textproto
run-op-test cases/smoke cases/goldens --filter '*/float32/*' --filter '*/bfloat16/*' --quiet \
  --contract bochs.textproto --report r.textproto >r.txt
cat r.txt
grep -q ' 0 failed' r.txt && grep 'vector_width: "avx512"' r.textproto &&
  optest_tests --gtest_filter='WideMath.*:CleanScan.*:Elements.*:Bias.*:Philox*' &&
  echo "all passed"
sleep 1
poweroff -f
INIT
chmod +x "$root/init"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$disc/files"
xorriso -as mkisofs -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 \
  -boot-info-table "$disc"

step "the tests"
cat >bochsrc <<'CONFIG'
cpu: model=corei7_skylake_x, ips=200000000
memory: guest=1024, host=1024
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
display_library: term
sound: driver=dummy
log: bochs.log
CONFIG
# Debian's build starts in its debugger, and ends with an error when the machine is switched off.
echo continue >commands
TERM=xterm timeout 3600 bochs -q -f bochsrc -rc commands </dev/null >screen.log 2>&1 || true
cat console.log
grep -q '^all passed' console.log
