#!/bin/sh
# Stands in for SAP's bcp, which the tests do not have. It takes only what the Utility Guide's
# syntax has, keeps what it was given in $SYBASE, and has freebcp do the copying.
refuse() {
	echo "Syntax Error in '$1'." >&2
	exit 255
}
printf '%s\n' "$@" >"$SYBASE/args"
[ "$0" = "$SYBASE/$SYBASE_OCS/bin/bcp" ] || refuse '$SYBASE or $SYBASE_OCS'
[ "$2" = out ] && [ ${#3} -le 255 ] || refuse "$2"
object=$1 file=$3 encryption=off size=32768
shift 3
while [ $# -gt 0 ]; do
	case $1 in
	-c) character=1 ;;
	-X) encryption=require ;;
	-S?*) server=${1#-S} ;;
	-U?*) user=${1#-U} ;;
	-I?*) interfaces=${1#-I} ;;
	-J?*) charset=${1#-J} ;;
	-T[0-9]*) size=${1#-T} ;;
	-m[0-9]* | -A[0-9]*) ;;
	-x?*) cp "${1#-x}" "$SYBASE/trusted" ;;
	--initstring) shift && init=$1 ;;
	*) refuse "$1" ;;
	esac
	shift
done
[ -n "$character" ] && [ "$(head -n 1 "$interfaces")" = "$server" ] || refuse "$server"
cp "$interfaces" "$SYBASE/interfaces"
# shellcheck disable=SC2046
set -- $(tail -n 1 "$interfaces")
[ "$1 $2 $3" = "query tcp ether" ] || refuse "$interfaces"
printf '[s]\nhost=%s\nport=%s\ntds version=5.0\nclient charset=%s\nencryption=%s\n' "$4" "$5" "$charset" "$encryption" >conf
printf 'Password: \n\nStarting copy...\n'
FREETDSCONF=conf freebcp "$object" out "$file" -c -Ss -U"$user" -P- -T"$size" -O"$init" || exit
echo 'Clock Time (ms.): total = 1  Avg = 0 (1000.00 rows per sec.)'
