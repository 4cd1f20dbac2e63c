# bt test trees/examples
trees: hello.xml
name: says hello and goodbye
expect:
  outcome: SUCCESS
