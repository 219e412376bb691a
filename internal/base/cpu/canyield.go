package cpu

import "runtime"

// CanYield reports whether Yield reaches the operating system. Where it does
// not, a rank that shares its processor must sleep instead of spinning.
const CanYield = runtime.GOOS == "linux"
