import collections
import json
import re

text = json.dumps([{f"k{j}": [j * i, str(i)] for j in range(20)} for i in range(3000)])
json.loads(text)
print(collections.Counter(re.findall(r"\d+", text)).most_common(3), sum(x * x % 7 for x in range(500000)))
