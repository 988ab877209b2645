"""Made-up prose for the tests of predictive text."""

ENGLISH = [
    "It was a fine day.",
    "Then Mr. Darcy walked home with Elizabeth.",
    "It is a truth universally known.",
    "It is a truth universally known.",
    "It is a true story.",
    "I am very happy.",
    "I am very happy, and so is Elizabeth.",
    "I am very happy, and I don't mind.",
    "We have done with the café.",
    'She said, "Come home."',
] * 12

CHINESE = ["这是一个软件包。", "这是一个软件包。", "这是一个很好的文件，我们使用它。", "我们使用软件包。"] * 12
