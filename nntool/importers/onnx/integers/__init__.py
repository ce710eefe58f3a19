"""Makes an integer graph of a QDQ model.

The model is imported in float, with a conversion to integers and back wherever it quantizes a tensor. Each operator
between such conversions then takes its integer form. One that has none stays as it is, and so keeps its meaning.
"""
