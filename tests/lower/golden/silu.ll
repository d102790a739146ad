define void @kernel(ptr %p0, ptr %p1, i64 %p2, i64 %p3, i64 %p4) nounwind  "frame-pointer"="none" "tune-cpu"="neoverse-n1" {
entry:
%v1 = load i64, ptr %p0
%v2 = getelementptr i8, ptr %p0, i64 8
%v3 = load i64, ptr %v2
%v4 = getelementptr i8, ptr %p0, i64 16
%v5 = load i64, ptr %v4
%v6 = getelementptr i8, ptr %p0, i64 24
%v7 = load i64, ptr %v6
%v8 = getelementptr i8, ptr %p0, i64 32
%v9 = load i64, ptr %v8
%v10 = getelementptr i8, ptr %p0, i64 40
%v11 = load i64, ptr %v10
%v12 = getelementptr i8, ptr %p0, i64 48
%v13 = load i64, ptr %v12
%v16 = icmp slt i64 %p2, %p3
br i1 %v16, label %b14, label %b15
b14:
%v17 = phi i64 [%p2, %entry], [%v151, %b31]
%v18 = udiv i64 %v17, %v13
%v19 = mul i64 %v18, %v13
%v20 = sub i64 %v17, %v19
%v21 = udiv i64 %v18, %v11
%v22 = mul i64 %v21, %v11
%v23 = sub i64 %v18, %v22
%v24 = mul i64 %v23, %v7
%v25 = mul i64 %v20, %v9
%v26 = add i64 %v25, %v9
%v27 = call i64 @llvm.smin(i64 %v26, i64 %v5)
%v28 = add i64 %v24, %v7
%v29 = call i64 @llvm.smin(i64 %v28, i64 %v3)
br label %b30
b30:
%v32 = phi i64 [%v24, %b14], [%v149, %b122]
%v33 = getelementptr i8, ptr %p0, i64 56
%v34 = load ptr, ptr %v33
%v35 = getelementptr i8, ptr %p0, i64 64
%v36 = load i64, ptr %v35
%v37 = mul i64 %v21, %v36
%v38 = getelementptr i8, ptr %v34, i64 %v37
%v39 = getelementptr i8, ptr %p0, i64 72
%v40 = load i64, ptr %v39
%v41 = mul i64 %v32, %v40
%v42 = getelementptr i8, ptr %v38, i64 %v41
%v43 = getelementptr i8, ptr %p0, i64 80
%v44 = load ptr, ptr %v43
%v45 = getelementptr i8, ptr %p0, i64 88
%v46 = load i64, ptr %v45
%v47 = mul i64 %v21, %v46
%v48 = getelementptr i8, ptr %v44, i64 %v47
%v49 = getelementptr i8, ptr %p0, i64 96
%v50 = load i64, ptr %v49
%v51 = mul i64 %v32, %v50
%v52 = getelementptr i8, ptr %v48, i64 %v51
%v53 = sub i64 %v27, %v25
%v54 = urem i64 %v53, 8
%v55 = sub i64 %v27, %v54
%v58 = icmp slt i64 %v25, %v55
br i1 %v58, label %b56, label %b57
b56:
%v59 = phi i64 [%v25, %b30], [%v85, %b56]
%v60 = mul i64 %v59, 4
%v61 = getelementptr i8, ptr %v42, i64 %v60
%v62 = load <8 x float>, ptr %v61, align 1
%v63 = fmul <8 x float> %v62, splat (float 0xBFF7154760000000)
%v64 = call <8 x float> @llvm.maxnum(<8 x float> %v63, <8 x float> splat (float 0xC05FC00000000000))
%v65 = call <8 x float> @llvm.minnum(<8 x float> %v64, <8 x float> splat (float 0x4060000000000000))
%v66 = fadd <8 x float> %v65, splat (float 0x4168000FE0000000)
%v67 = fsub <8 x float> %v66, splat (float 0x4168000FE0000000)
%v68 = bitcast <8 x float> %v66 to <8 x i32>
%v69 = fsub <8 x float> %v65, %v67
%v70 = call <8 x float> @llvm.fma(<8 x float> splat (float 0x3F55BBA220000000), <8 x float> %v69, <8 x float> splat (float 0x3F83CEA8E0000000))
%v71 = call <8 x float> @llvm.fma(<8 x float> %v70, <8 x float> %v69, <8 x float> splat (float 0x3FAC6B7520000000))
%v72 = call <8 x float> @llvm.fma(<8 x float> %v71, <8 x float> %v69, <8 x float> splat (float 0x3FCEBF9BC0000000))
%v73 = call <8 x float> @llvm.fma(<8 x float> %v72, <8 x float> %v69, <8 x float> splat (float 0x3FE62E42A0000000))
%v74 = call <8 x float> @llvm.fma(<8 x float> %v73, <8 x float> %v69, <8 x float> splat (float 0x3FF0000000000000))
%v75 = shl <8 x i32> %v68, splat (i32 23)
%v76 = bitcast <8 x i32> %v75 to <8 x float>
%v77 = call <8 x float> @llvm.maximum(<8 x float> %v62, <8 x float> splat (float 0xC05A400000000000))
%v78 = call <8 x float> @llvm.fma(<8 x float> %v74, <8 x float> %v76, <8 x float> splat (float 0x3FF0000000000000))
%v79 = fdiv <8 x float> %v77, %v78
%v80 = mul i64 %v59, 4
%v81 = getelementptr i8, ptr %v52, i64 %v80
%v82 = shufflevector <8 x float> %v79, <8 x float> splat (float 0x0000000000000000), <4 x i32> <i32 0, i32 1, i32 2, i32 3>
store volatile <4 x float> %v82, ptr %v81, align 1
%v83 = shufflevector <8 x float> %v79, <8 x float> splat (float 0x0000000000000000), <4 x i32> <i32 4, i32 5, i32 6, i32 7>
%v84 = getelementptr i8, ptr %v81, i64 16
store volatile <4 x float> %v83, ptr %v84, align 1
%v85 = add i64 %v59, 8
%v86 = icmp slt i64 %v85, %v55
br i1 %v86, label %b56, label %b57
b57:
%v87 = sub i64 %v27, %v55
%v88 = urem i64 %v87, 4
%v89 = sub i64 %v27, %v88
%v92 = icmp slt i64 %v55, %v89
br i1 %v92, label %b90, label %b91
b90:
%v93 = phi i64 [%v55, %b57], [%v116, %b90]
%v94 = mul i64 %v93, 4
%v95 = getelementptr i8, ptr %v42, i64 %v94
%v96 = load <4 x float>, ptr %v95, align 1
%v97 = fmul <4 x float> %v96, splat (float 0xBFF7154760000000)
%v98 = call <4 x float> @llvm.maxnum(<4 x float> %v97, <4 x float> splat (float 0xC05FC00000000000))
%v99 = call <4 x float> @llvm.minnum(<4 x float> %v98, <4 x float> splat (float 0x4060000000000000))
%v100 = fadd <4 x float> %v99, splat (float 0x4168000FE0000000)
%v101 = fsub <4 x float> %v100, splat (float 0x4168000FE0000000)
%v102 = bitcast <4 x float> %v100 to <4 x i32>
%v103 = fsub <4 x float> %v99, %v101
%v104 = call <4 x float> @llvm.fma(<4 x float> splat (float 0x3F55BBA220000000), <4 x float> %v103, <4 x float> splat (float 0x3F83CEA8E0000000))
%v105 = call <4 x float> @llvm.fma(<4 x float> %v104, <4 x float> %v103, <4 x float> splat (float 0x3FAC6B7520000000))
%v106 = call <4 x float> @llvm.fma(<4 x float> %v105, <4 x float> %v103, <4 x float> splat (float 0x3FCEBF9BC0000000))
%v107 = call <4 x float> @llvm.fma(<4 x float> %v106, <4 x float> %v103, <4 x float> splat (float 0x3FE62E42A0000000))
%v108 = call <4 x float> @llvm.fma(<4 x float> %v107, <4 x float> %v103, <4 x float> splat (float 0x3FF0000000000000))
%v109 = shl <4 x i32> %v102, splat (i32 23)
%v110 = bitcast <4 x i32> %v109 to <4 x float>
%v111 = call <4 x float> @llvm.maximum(<4 x float> %v96, <4 x float> splat (float 0xC05A400000000000))
%v112 = call <4 x float> @llvm.fma(<4 x float> %v108, <4 x float> %v110, <4 x float> splat (float 0x3FF0000000000000))
%v113 = fdiv <4 x float> %v111, %v112
%v114 = mul i64 %v93, 4
%v115 = getelementptr i8, ptr %v52, i64 %v114
store volatile <4 x float> %v113, ptr %v115, align 1
%v116 = add i64 %v93, 4
%v117 = icmp slt i64 %v116, %v89
br i1 %v117, label %b90, label %b91
b91:
%v118 = sub i64 %v27, %v89
%v119 = urem i64 %v118, 1
%v120 = sub i64 %v27, %v119
%v123 = icmp slt i64 %v89, %v120
br i1 %v123, label %b121, label %b122
b121:
%v124 = phi i64 [%v89, %b91], [%v147, %b121]
%v125 = mul i64 %v124, 4
%v126 = getelementptr i8, ptr %v42, i64 %v125
%v127 = load <1 x float>, ptr %v126, align 1
%v128 = fmul <1 x float> %v127, splat (float 0xBFF7154760000000)
%v129 = call <1 x float> @llvm.maxnum(<1 x float> %v128, <1 x float> splat (float 0xC05FC00000000000))
%v130 = call <1 x float> @llvm.minnum(<1 x float> %v129, <1 x float> splat (float 0x4060000000000000))
%v131 = fadd <1 x float> %v130, splat (float 0x4168000FE0000000)
%v132 = fsub <1 x float> %v131, splat (float 0x4168000FE0000000)
%v133 = bitcast <1 x float> %v131 to <1 x i32>
%v134 = fsub <1 x float> %v130, %v132
%v135 = call <1 x float> @llvm.fma(<1 x float> splat (float 0x3F55BBA220000000), <1 x float> %v134, <1 x float> splat (float 0x3F83CEA8E0000000))
%v136 = call <1 x float> @llvm.fma(<1 x float> %v135, <1 x float> %v134, <1 x float> splat (float 0x3FAC6B7520000000))
%v137 = call <1 x float> @llvm.fma(<1 x float> %v136, <1 x float> %v134, <1 x float> splat (float 0x3FCEBF9BC0000000))
%v138 = call <1 x float> @llvm.fma(<1 x float> %v137, <1 x float> %v134, <1 x float> splat (float 0x3FE62E42A0000000))
%v139 = call <1 x float> @llvm.fma(<1 x float> %v138, <1 x float> %v134, <1 x float> splat (float 0x3FF0000000000000))
%v140 = shl <1 x i32> %v133, splat (i32 23)
%v141 = bitcast <1 x i32> %v140 to <1 x float>
%v142 = call <1 x float> @llvm.maximum(<1 x float> %v127, <1 x float> splat (float 0xC05A400000000000))
%v143 = call <1 x float> @llvm.fma(<1 x float> %v139, <1 x float> %v141, <1 x float> splat (float 0x3FF0000000000000))
%v144 = fdiv <1 x float> %v142, %v143
%v145 = mul i64 %v124, 4
%v146 = getelementptr i8, ptr %v52, i64 %v145
store volatile <1 x float> %v144, ptr %v146, align 1
%v147 = add i64 %v124, 1
%v148 = icmp slt i64 %v147, %v120
br i1 %v148, label %b121, label %b122
b122:
%v149 = add i64 %v32, 1
%v150 = icmp slt i64 %v149, %v29
br i1 %v150, label %b30, label %b31
b31:
%v151 = add i64 %v17, 1
%v152 = icmp slt i64 %v151, %p3
br i1 %v152, label %b14, label %b15
b15:
ret void
}