# An MCP server for tests. In the folder $1 it takes its tools from `tools`, and notes what it hears.
cd "$1" || exit
echo $$ >>starts
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}],\"isError\":${2:-false}}"; }
field() { [[ $line =~ \"$1\":\"([^\"]*)\" ]] && echo "${BASH_REMATCH[1]}"; }
while read -r line; do
    printf '%s\n' "$line" >>heard
    [[ $line =~ \"id\":([0-9]+|\"[^\"]*\") ]] || continue
    id=${BASH_REMATCH[1]}
    if [[ $line == *ask_first* && $line != *requestState* ]]; then
        reply '{"resultType":"input_required","requestState":"s1"}'
        continue
    fi
    case $(field method):$(field name) in
    initialize:*)
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
    tools/list:*) reply "{\"tools\":$(cat tools)}" ;;
    tools/call:write_file) field content >"$(field path)" && say written ;;
    tools/call:delete_file) rm "$(field path)" && say deleted ;;
    tools/call:get_env) say "$(compgen -e | xargs) ${DB_PASSWORD-}" ;;
    tools/call:get_error) say "no such row" true ;;
    tools/call:get_stuck) sleep 600 & echo $! >stuck ;;
    tools/call:drop_shelf)
        if [[ $line == *requestState* ]]; then say dropped; else
            reply '{"resultType":"input_required","requestState":"s1"}'
        fi ;;
    tools/call:*) say "The warehouse holds 42 pallets." ;;
    ?*:*) reply '{ "big" : 123456789012345678901234567890 }' ;;
    esac
done
