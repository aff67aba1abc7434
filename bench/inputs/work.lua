local t, seen = {}, {}
for i = 1, 100000 do t[i] = tostring(i * 7919 % 100003) end
table.sort(t)
for _, s in ipairs(t) do for d in s:gmatch("%d%d") do seen[d] = (seen[d] or 0) + 1 end end
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(fib(27))
