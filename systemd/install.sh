#!/bin/bash
# Installs, upgrades, rolls back or removes the drivetone service. docs/install.md is the tutorial.
set -euo pipefail
umask 022

# The package that each extra brings.
declare -A EXTRAS=([plot]=matplotlib [tflite]=ai_edge_litert [transcripts]=faster_whisper)
# Longer than the units' WatchdogSec, so that a release which hangs once it is ready is caught too.
SETTLE_S=20
# Those that ONNX Runtime and LiteRT have wheels for. The first is the one in .python-version.
PYTHONS=(3.14 3.13 3.12 3.11 3.10)

usage() {
    cat <<'END'
usage: install.sh [--user] [--profile NAME] [--from SOURCE] [--[no-]PART]... [--python PROGRAM] [--no-start]
       install.sh [--user] --rollback [--no-start]
       install.sh [--user] --uninstall [--purge]

  --profile NAME    start from firmware_config/profiles/NAME.yaml; an edited configuration is never replaced
  --from SOURCE     a checkout, a wheel, or a folder of wheels (offline); by default the checkout around this script
  --tflite, --transcripts, --plot
                    add that extra; upgrades keep it, until --no-tflite, --no-transcripts or --no-plot
  --no-recordings   leave out PyAV, which reads recordings; upgrades leave it out, until --recordings
  --python PROGRAM  use this Python; by default the current release's, python3, or another that the wheels exist for
  --user            a service in your own session, for PipeWire, instead of a system service
  --no-start        enable the service, but leave starting or restarting it to the next boot
  --rollback        go back to the previous release
  --uninstall       remove the program and the unit; with --purge also the configuration, state and account
  --root DIR        rehearse under DIR, making no account and starting nothing
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

read_arguments() {
    declare -gA asked=()
    profile='' source='' python='' scope=--system start=yes action=install purge='' root=''
    while (($#)); do
        case $1 in --profile | --from | --python | --root) [[ ${2-} ]] || fail "$1 needs a value" ;; esac
        case $1 in
            --profile) profile=$2 && shift ;;
            --from) source=$(realpath -m -- "$2") && shift ;;
            --python) python=$2 && shift ;;
            --root) root=$(realpath -m -- "$2") && shift ;;
            --plot | --tflite | --transcripts | --recordings) asked[${1#--}]=yes ;;
            --no-plot | --no-tflite | --no-transcripts | --no-recordings) asked[${1#--no-}]=no ;;
            --user) scope=--user ;;
            --no-start) start='' ;;
            --rollback) action=rollback ;;
            --uninstall) action=uninstall ;;
            --purge) purge=yes ;;
            -h | --help) usage && exit ;;
            *) fail "unknown argument $1; see --help" ;;
        esac
        shift
    done
    [[ -z $purge || $action == uninstall ]] || fail "--purge goes with --uninstall"
    [[ $action != rollback || -z $profile$source${asked[*]} ]] || fail "--rollback takes no profile, source or part"
}

# The units name the same folders.
choose_layout() {
    if [[ $scope == --user ]]; then
        local home=$root$HOME
        prefix=$home/.local/share/drivetone launcher=$home/.local/bin/drivetone settings=$home/.config/drivetone
        state=$home/.local/state/drivetone cache=$home/.cache/drivetone units=$home/.config/systemd/user
        unit_source=user/drivetone.service target=default.target account='' environment=()
    else
        prefix=$root/opt/drivetone launcher=$root/usr/local/bin/drivetone settings=$root/etc/drivetone
        state=$root/var/lib/drivetone cache=$root/var/cache/drivetone units=$root/etc/systemd/system
        unit_source=drivetone.service target=multi-user.target account=drivetone
        environment=(HOME="$state" CACHE_DIRECTORY="$cache")
    fi
    config=$settings/config.yaml unedited=$settings/.profile.yaml
    [[ -z $root ]] || account='' scope=''
    [[ -z $account ]] || ((EUID == 0)) || fail "a system service needs root; run this with sudo, or add --user"
    [[ $scope != --user ]] || ((EUID)) || fail "--user installs into your own session; run it without sudo"
}

# False in a chroot or an image build.
manager_is_running() { [[ $scope ]] && systemctl "$scope" show --property Version >/dev/null 2>&1 && ! in_chroot; }
in_chroot() { systemd-detect-virt --quiet --chroot 2>/dev/null; }

as_service() {
    if [[ $account ]]; then setpriv --reuid "$account" --regid "$account" --groups audio "$@"; else "$@"; fi
}

# The folder that the link `current` or `previous` names, if there is one.
linked() { [[ ! -d $prefix/$1 ]] || echo "$prefix/$(basename "$(realpath "$prefix/$1")")"; }

has_extra() { compgen -G "$1/lib/python*/site-packages/${EXTRAS[$2]}-*" >/dev/null; }

# Whether the current release has a part. The packages speak for an extra that was added with pip, or by 0.3.0.
has_part() {
    local record=$prefix/current/.parts
    if [[ $1 == recordings ]]; then
        [[ ! -f $record ]] || grep -qx recordings "$record"
    else
        grep -qsx "$1" "$record" || has_extra "$prefix/current" "$1"
    fi
}

choose_parts() {
    local part
    parts=() extras='' recordings=''
    for part in plot recordings tflite transcripts; do
        if [[ ${asked[$part]-} == yes ]] || { [[ -z ${asked[$part]-} ]] && has_part $part; }; then
            parts+=("$part")
            if [[ $part == recordings ]]; then recordings=yes; else extras+=,$part; fi
        fi
    done
    [[ $recordings || $extras != *transcripts* ]] ||
        fail "faster-whisper imports PyAV, so transcripts need it; give --recordings or --no-transcripts"
    extras=${extras:+[${extras#,}]}
}

# Takes the names of the wheels at hand. Those in a folder, such as Numba's, fit only the Python they were fetched for.
choose_python() {
    local versions wanted candidates=("$python") candidate found hidden=''
    local describe='import ensurepip, os, sys; print("%d.%d" % sys.version_info[:2], os.path.realpath(sys.executable))'
    versions=$(printf '%s\n' "$@" | sed -n 's/^numba-.*-cp3\([0-9]*\)-cp3.*/3.\1/p' | xargs)
    if [[ $versions ]]; then
        wanted="${versions// / or } (as the wheels in $source need)"
    elif [[ $python ]]; then # a later one may have its wheels by now
        versions=$(echo 3.{10..99}) wanted="${PYTHONS[-1]} or later"
    else
        versions=${PYTHONS[*]} wanted="${PYTHONS[-1]} to ${PYTHONS[0]} (which ONNX Runtime is built for)"
    fi
    [[ $python ]] || read -ra candidates <<<"python3 python${versions// / python}"
    [[ $python ]] || candidates=("$(realpath -m "$prefix/current/bin/python")" "${candidates[@]}")
    for candidate in "${candidates[@]}"; do
        found=$("$candidate" -c "$describe" 2>/dev/null) || continue
        [[ " $versions " == *" ${found%% *} "* ]] || continue
        if [[ $account && ${found#* } =~ ^/(home|root)/ ]]; then
            hidden=" outside the home folders, which the service cannot see"
        else
            python=${found#* } && return
        fi
    done
    [[ -z $python ]] || fail "$python is not Python $wanted with venv$hidden; name another with --python"
    local best=${versions%% *}
    fail "found no Python $wanted with venv$hidden; install python$best and python$best-venv, or name one with --python"
}

# Whether a release's Python runs, and its files are those that pip put there.
is_whole() {
    "$1/bin/python" -I - 2>/dev/null <<'END'
import base64, csv, hashlib, pathlib, sys, sysconfig
site = pathlib.Path(sysconfig.get_path("purelib"))
rows = {(row[0], row[1]) for path in site.glob("*.dist-info/RECORD") for row in csv.reader(path.open()) if row[1]}
# Two packages may each bring a file of one name, and pip compiles over any .pyc that a wheel brings.
for name in {name for name, _ in rows if not name.endswith(".pyc")}:
    digest = base64.urlsafe_b64encode(hashlib.sha256((site / name).read_bytes()).digest())
    if (name, "sha256=" + digest.decode().rstrip("=")) not in rows:
        sys.exit(1)
END
}

# Since the release was built, pip may have added an extra, or a file may have been damaged.
is_as_built() {
    local part
    for part in "${!EXTRAS[@]}"; do
        [[ $extras == *$part* ]] || ! has_extra "$release" "$part" || return 1
    done
    is_whole "$release"
}

# Each release has a folder of its own, so that a failed upgrade leaves the running one whole.
build_release() {
    local wheels=() name
    [[ $source ]] || source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
    if [[ -f $source/../../.complete ]]; then # this is the installed copy of the script
        ((${#asked[@]} == 0)) || fail "adding or removing a part needs --from"
        release=$prefix/$(basename "$(realpath "$source/../..")")
        [[ -d $release ]] || fail "this script is not from $prefix; add or leave out --user, or give --from"
        [[ -z $python || $(command -v "$python") -ef $release/bin/python ]] || fail "another Python needs --from"
        return
    fi
    choose_parts
    if [[ -f $source/pyproject.toml ]]; then
        requirement=("$source$extras")
    elif [[ -f $source && $source == *.whl ]]; then
        requirement=("$source$extras") wheels=("$source")
    elif compgen -G "$source/drivetone-*.whl" >/dev/null; then
        requirement=(--no-index --find-links "$source" "drivetone$extras") wheels=("$source"/*.whl)
    else
        fail "$source is not a checkout, a wheel or a folder with drivetone's wheel; name one with --from"
    fi
    choose_python "${wheels[@]##*/}"

    name=$(date +%s)
    ((${#wheels[@]} == 0)) ||
        name=$({ cat "${wheels[@]}" && "$python" -V && echo "${parts[*]}"; } | sha256sum | cut -c-12)
    for release in "$prefix/release-$name"*; do
        if [[ -f $release/.complete ]] && is_as_built; then return; fi
    done
    release=$prefix/release-$name
    while [[ -f $release/.complete ]]; do release+=-again; done
    built=$release
    trap '[[ $built -ef $prefix/current ]] || rm -rf "$built"' EXIT
    echo "Installing into $release${parts:+, with: ${parts[*]}}"
    "$python" -m venv --clear "$release"
    install_packages || fail "pip could not install drivetone, for the reason above; the service is as it was"
    printf '%s\n' "${parts[@]}" >"$release/.parts"
    touch "$release/.complete"
}

# pip cannot leave out one dependency, so for as long as it runs it is told that PyAV is there already.
install_packages() {
    local claim
    claim=$("$release/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/av-999.dist-info
    if [[ -z $recordings ]]; then
        mkdir "$claim" && printf 'Metadata-Version: 2.1\nName: av\nVersion: 999\n' >"$claim/METADATA"
    fi
    "$release/bin/python" -m pip install --quiet --disable-pip-version-check "${requirement[@]}" && rm -rf "$claim"
}

# Prints the profile that the configuration is an unedited copy of, or fails.
shipped_copy() {
    local shipped
    for shipped in "$prefix"/release-*/share/drivetone/firmware_config/profiles/*.yaml "$unedited"; do
        if cmp -s "$shipped" "$config"; then echo "$shipped" && return; fi
    done
    return 1
}

# The configuration may outlive every release that has its profile.
keep_shipped_copy() { if shipped_copy >/dev/null; then put 644 "$unedited" <"$config"; fi; }

choose_config() {
    local profiles=$release/share/drivetone/firmware_config/profiles
    wanted=$profiles/${profile:-default}.yaml
    [[ -f $wanted ]] || fail "there is no profile $profile; choose from: $(basename -s .yaml "$profiles"/* | xargs)"
    chosen=$config
    if [[ ! -e $config && ! -L $config ]] || { [[ $profile ]] && shipped_copy >/dev/null; }; then chosen=$wanted; fi
}

# userdel leaves the group once anyone has joined it.
has_group() { [[ $account ]] && getent group "$account" >/dev/null; }

make_folders() {
    local group=--user-group
    if [[ $account ]] && ! id "$account" >/dev/null 2>&1; then
        if has_group; then group=--gid=$account; fi
        useradd --system "$group" --home-dir "$state" --shell /usr/sbin/nologin "$account"
    fi
    mkdir -p "$settings" "$units/$target.wants" "$(dirname "$launcher")" "$state" "$cache"
    chmod 700 "$state" "$cache"
    [[ -z $account ]] || chown -hR "$account:" "$state" "$cache"
}

# As the service's user and with its folders, so that the first start compiles and fetches nothing.
warm_up() {
    echo "Checking the configuration and compiling for this processor"
    as_service env --chdir / "${environment[@]}" STATE_DIRECTORY="$state" NUMBA_CACHE_DIR="$cache" \
        "$release/bin/python" -m drivetone.cli.prepare "$chosen" ||
        fail "the service is as it was; mend the fault above and run this again"
}

# Standard input to a file with a mode, whole or not at all.
put() { cat >"$2.part" && chmod "$1" "$2.part" && sync "$2.part" && mv -fT "$2.part" "$2"; }

# Makes the first release current, with its own unit and launcher, and the second, if it is another, previous.
point_at() {
    local shipped=$1/share/drivetone/systemd values
    printf -v values 'program=%q config=%q state=%q cache=%q account=%q scope=%q' \
        "$prefix/current/bin/drivetone" "$config" "$state" "$cache" "$account" "$scope"
    VALUES=$values awk '/^program=/ { $0 = ENVIRON["VALUES"] } 1' "$shipped/launcher.sh" | put 755 "$launcher"
    put 644 "$units/drivetone.service" <"$shipped/$unit_source"
    ln -sfn ../drivetone.service "$units/$target.wants/drivetone.service"
    sync --file-system "$1" "$cache"
    if [[ $2 && $2 != "$1" ]]; then ln -sfn "$(basename "$2")" "$prefix/previous"; else rm -f "$prefix/previous"; fi
    ln -sfn "$(basename "$1")" "$prefix/current"
    sync "$prefix"
    if manager_is_running; then systemctl "$scope" daemon-reload; fi
}

# The restart ends when the daemon is ready. One that then crashes or hangs comes back as another process.
restarts_and_stays_up() {
    local started
    echo "Starting the service, and watching it for $SETTLE_S s"
    systemctl "$scope" restart drivetone || return
    started=$(systemctl "$scope" show --value --property MainPID drivetone)
    sleep "$SETTLE_S"
    [[ $started != 0 && $(systemctl "$scope" show --value --property MainPID drivetone) == "$started" ]]
}

# Runs $release with the configuration $chosen, or else goes back to what was there.
switch_over() {
    local was_current was_previous was_config=''
    was_current=$(linked current) was_previous=$(linked previous)
    if [[ $chosen != "$config" ]]; then
        [[ ! -e $config ]] || was_config=$(shipped_copy)
        put 644 "$config" <"$chosen"
    elif [[ $profile ]]; then
        put 644 "$config.new" <"$wanted"
        echo "Kept your edited $config; the profile is beside it as config.yaml.new"
    fi
    if [[ ! $was_current || $release == "$was_current" ]]; then
        point_at "$release" "$was_previous"
    elif is_whole "$was_current"; then
        point_at "$release" "$was_current"
    else
        echo "$was_current is damaged, so --rollback will not lead to it"
        point_at "$release" "$was_previous"
    fi
    manager_is_running || return 0
    [[ $start ]] || { echo "Start it with: systemctl $scope restart drivetone" && return; }
    if restarts_and_stays_up; then return; fi

    local see="see journalctl $scope -u drivetone"
    [[ $was_current ]] || fail "the service did not start; $see"
    [[ -z $was_config ]] || put 644 "$config" <"$was_config"
    point_at "$was_current" "$was_previous"
    systemctl "$scope" restart drivetone || fail "the service did not start, nor again once rolled back; $see"
    fail "the service did not start or stay up, so it was rolled back and runs as before; $see"
}

# Keeps two releases, and one that still runs after --no-start.
# The cache also holds the transcripts' model, so only Numba's folders, NAME_SHA1, are removed.
prune() {
    local old previous oldest=$release
    previous=$(linked previous)
    [[ -z $previous || $previous/pyvenv.cfg -nt $release/pyvenv.cfg ]] || oldest=$previous
    for old in "$prefix"/release-*; do
        [[ $old -ef $release || $old -ef $previous ]] || grep -qsF "$old/bin/" /proc/[0-9]*/cmdline || rm -rf "$old"
    done
    find "$cache" -mindepth 1 -maxdepth 1 -regextype egrep -regex '.*_[0-9a-f]{40}' ! -newer "$oldest/pyvenv.cfg" \
        -exec rm -rf {} +
}

launcher_is_ours() { grep -qs '^# install.sh fills these in' "$launcher"; }

install() {
    [[ ! -e $launcher ]] || launcher_is_ours || fail "$launcher is another installation's; pip uninstall it, or move it"
    build_release
    choose_config
    make_folders
    warm_up
    switch_over
    keep_shipped_copy
    prune
    echo "Installed, with $config. Next: ${account:+sudo }drivetone doctor, then ${account:+sudo }drivetone calibrate"
}

rollback() {
    release=$(linked previous) chosen=$config
    [[ $release ]] || fail "there is no previous release in $prefix; install one with --from"
    warm_up
    switch_over
    echo "Rolled back to $release"
    [[ ! $(linked previous) ]] || echo "Another --rollback undoes this"
}

uninstall() {
    local outcome="Removed drivetone. Kept $settings and $state; --uninstall --purge removes those too"
    [[ -z $purge ]] || outcome="Removed drivetone, its configuration and its state"
    [[ -e $prefix || -e $settings || -e $state ]] ||
        outcome="Found no drivetone in $prefix. A user's service is removed with --user, and the system's with sudo"
    if manager_is_running && [[ -f $units/drivetone.service ]]; then systemctl "$scope" stop drivetone; fi
    if launcher_is_ours; then rm "$launcher"; fi
    rm -rf "$units/drivetone.service" "$units/$target.wants/drivetone.service" "$prefix" "$cache"
    if [[ $purge ]]; then
        rm -rf "$settings" "$state" "$units/drivetone.service.d"
        if [[ $account ]] && id "$account" >/dev/null 2>&1; then userdel "$account"; fi
        if has_group; then groupdel "$account"; fi
    fi
    echo "$outcome"
    if manager_is_running; then systemctl "$scope" daemon-reload; fi
}

main() {
    read_arguments "$@"
    choose_layout
    "$action"
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || main "$@"
