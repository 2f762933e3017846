# Turns the ```cpp blocks of a Markdown page into one program. A comment after a `std::cout` statement is that
# statement's output, and the program compares the two.
BEGIN { print "#include \"manual.hpp\"\nint main() {" }
/^```/ { inside = ($0 == "```cpp"); next }
inside && /std::cout/ && match($0, /;  +\/\/ /) {
  printf "check_output([&] { %s }, R\"expected(%s)expected\");\n", substr($0, 1, RSTART), substr($0, RSTART + RLENGTH)
  next
}
inside { print }
END { print "}" }
